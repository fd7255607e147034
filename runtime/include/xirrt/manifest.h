// What a bundle says about itself. The compiler writes these types and the runtime reads them;
// docs/bundle.md gives their JSON form.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "xirrt/array.h"
#include "xirrt/order.h"

namespace xirrt {

inline constexpr int kBundleFormat = 1;

/// An input or output. Under narrowing, devices hold it as `deviceScalar` and the host converts.
struct Port {
  std::string name;
  Type type;
  Scalar deviceScalar = Scalar::F64;
};

/// An input of the interpreter's program that the bundle itself supplies.
struct FrozenInput {
  int position = 0;  ///< Among that program's inputs, from 0. The bundle's inputs fill the others in order.
  Type type;
  std::string file;  ///< Raw little-endian items.
};

struct Buffer {
  enum class Kind : uint8_t {
    Input,     ///< Holds input number `input`, from 0. Never written by a kernel.
    Constant,  ///< Holds `file`. Never written by a kernel.
    Scratch,   ///< Written before it is read in every run.
    Status,    ///< Where failed checks are reported; see `Site`.
    Alias,     ///< Names another buffer, as a loop's `Carry` directs.
    Memo,      ///< Zeros at first. Kernels keep in it what helps later runs, but changes no result.
  };
  Kind kind = Kind::Scratch;
  int64_t bytes = 0;  ///< May be 0. The runtime sizes the status buffer.
  int input = 0;
  std::string file;
};

struct Kernel {
  std::string name;
  int module = 0;
  int workGroup = 1;  ///< The only size that the kernel may be launched with.
  int64_t localBytes = 0;
};

struct Argument {
  enum class Kind : uint8_t {
    Buffer,   ///< Buffer number `index`.
    Counter,  ///< A `long`: the trip, from 0, of the enclosing loop at depth `index`; 0 is the outermost.
  };
  Kind kind = Kind::Buffer;
  int index = 0;
  bool written = false;  ///< Whether the kernel may write to the buffer.
};

/// WGSL binds a launch's buffers in order from 0, but for the status. All its counters lie in one uniform
/// array, 16 bytes apart.
inline constexpr uint32_t kStatusBinding = 100, kTripsBinding = 101;
inline constexpr int kTripsBytes = 512;

/// One launch of `groups` work-groups, in one dimension unless it has a grid.
struct Launch {
  int kernel = 0;
  int64_t groups = 1;
  std::vector<Argument> arguments;
  std::string label;  ///< The values computed and their source lines.
  double bytes = 0;   ///< The least traffic to device memory.
  double flops = 0;
  bool fp64 = false;        ///< Some of those operations are on f64.
  bool matrixUnit = false;  ///< Its products run on the matrix unit.
  std::string value;        ///< The name under which a schedule makes choices for it.
  /// Work-items along up to three dimensions, in all and in a work-group. With no `group`, the driver
  /// chooses.
  Shape grid, group;
  /// If set, it must not run once a check has failed whose key begins with a lower site.
  std::optional<int> site;
};

struct Copy {
  int from = 0, to = 0;  ///< Buffers.
  int64_t bytes = 0, fromOffset = 0, toOffset = 0;
};

/// A loop's state, as buffer numbers. In trip i of n, alias `next` names `result` when n - 1 - i is even and
/// `spare` otherwise; alias `current` names `initial` in the first trip and the last trip's `next` after it.
/// With no trips, `bytes` are copied from `initial` to `result`. Either of those may be an outer loop's
/// alias.
struct Carry {
  int initial = 0, current = 0, next = 0, result = 0, spare = 0;
  int64_t bytes = 0;
};

/// A number of trips that is known only on the device: the largest of the first `count` items, or 0.
struct TripCount {
  int buffer = 0;
  Scalar scalar = Scalar::I64;
  int64_t count = 1;
};

/// A region of the source: a loop, or one around it.
struct Level {
  int site = 0;
  /// Of an `each` whose items have counts of their own, which lie in row order over all such levels.
  int64_t items = 1;
};

struct Step;

struct Loop {
  int64_t trips = 0;
  std::optional<TripCount> dynamicTrips;  ///< Replaces `trips`.
  Carry carry;
  std::vector<Step> body;
  /// The regions around it, the outermost first, and then itself. With none, it never stops for a failure.
  std::vector<Level> path;
};

/// Exactly one member is set.
struct Step {
  std::optional<Launch> launch;
  std::optional<Loop> loop;
  std::optional<Copy> copy;
};

/// A unit that a driver builds. Each string names a file of the bundle, or is empty.
struct Module {
  std::string source, spirv, binary;
  bool handwritten = false;
};

/// The whole program for one class of devices.
struct Target {
  std::string name;  ///< `gpu`, `cpu`, `nvidia-sm80`, `nvidia-sm90` or `webgpu`.
  bool needsFp64 = false;
  std::vector<Module> modules;
  std::vector<Kernel> kernels;
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  std::vector<int> outputs;  ///< The buffer that begins with each output; never an alias.
  std::string plan;          ///< The file that explains the target in words.
  bool usesMatrixUnit = false;
  /// Whether the data decides how long some loop runs, on the host or in a kernel.
  bool openLoops = false;
  /// What kernels assume a buffer's address to be a multiple of, besides the size of its items.
  int64_t alignment = 1;
};

/// One `[kernel.VALUE]` table of a schedule.
struct Choice {
  std::string value;
  std::vector<std::string> settings;  ///< Lines of TOML, such as `team = 8`.
};

/// One of the bundle's targets, compiled again under other choices.
struct Candidate {
  /// Those that give a value kernels which neither the target nor an earlier candidate has.
  std::vector<Choice> choices;
  /// Whether its one choice may change which launches there are, so that only whole runs can be compared.
  bool regroups = false;
  Target target;
};

/// What `xirc --candidates` adds. The targets were compiled under `preamble` followed by `given`.
struct Tuning {
  std::string preamble;  ///< TOML, with no `[kernel]` table.
  std::vector<Choice> given;
  std::vector<Candidate> candidates;
};

/// A check, or a region around checks. Sites are numbered in program order.
///
/// A failure has a key of 64-bit numbers, and the least key is the failure to report. The key is a path: for
/// each enclosing region its site and its trip or item, then the check's site and `numbers` more.
///
/// The status buffer holds 32-bit words: `least`, `known`, then the `known` first words of the least key,
/// each number high word first. A failing lane whose key begins with those words lowers `least` to its next
/// word. A run starts with `least` all ones and one known word, 0, so it leaves the first site there, or all
/// ones if nothing failed. The host then learns the rest of the key one word per rerun.
struct Site {
  enum class Kind : uint8_t { Region, Check };
  Kind kind = Kind::Check;
  int numbers = 0;
  std::string message;
  /// When set, the message goes on with the key's last number, as a signed integer, and then this text.
  std::optional<std::string> afterValue;
};

struct Manifest {
  int format = kBundleFormat;
  std::string source;  ///< The name of the file that was compiled.
  std::vector<Port> inputs, outputs;
  std::string program;  ///< The file that holds XIR for the interpreter.
  std::vector<FrozenInput> frozen;
  std::vector<Site> sites;
  std::vector<Target> targets;
  /// Whether devices compute every f64 as f32, and every i64 as i32. The ports need not show it.
  bool floatsNarrowed = false, integersNarrowed = false;
  Order order = Order::Any;
  std::optional<Tuning> tuning;
};

}  // namespace xirrt
