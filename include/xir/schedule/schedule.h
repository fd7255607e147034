// Schedules: what a user may choose about how a program runs, and the descriptions of the classes of devices.
// Targets differ in this data, not in their passes. docs/schedules.md lists the keys.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "xirrt/order.h"

namespace xir {

using xirrt::Order;

/// What a device multiplies matrix tiles with.
enum class MatrixUnit : uint8_t {
  None,
  Emulated,   ///< The tiles of `Warp`, spelled in portable code, so that any device can test their tiling.
  Warp,       ///< `mma.sync`.
  WarpGroup,  ///< `wgmma`, and the larger f64 shapes of `mma.sync`.
};

struct Device {
  std::string name;
  bool simd = false;  ///< A work-group is one work-item, and its lanes are those of explicit vectors.
  bool ptx = false;   ///< Kernels may hold inline PTX, which gives them lane shuffles.
  bool wgsl = false;  ///< Kernels are WGSL, under WebGPU's rules.
  MatrixUnit matrix = MatrixUnit::None;
  int64_t units = 1;          ///< Processors, each of which runs whole work-groups.
  int64_t lanes = 1;          ///< That move in step on 4-byte items.
  int64_t registerLanes = 1;  ///< Of a CPU: the 4-byte items in one vector register.
  int64_t lanesPerUnit = 1;   ///< That a unit needs at once to reach its full speed.
  int64_t workGroup = 1;      ///< The usual size.
  int64_t maxWorkGroup = 1;
  int64_t localBytes = 0;
  int64_t buffers = 128;     ///< That one launch may be given.
  int64_t accessBytes = 0;   ///< The widest load of one lane.
  int64_t accumulators = 1;  ///< 4-byte sums that a lane can keep in registers beside its operands.
  double gigabytesPerSecond = 1, gigaopsPerSecond = 1, launchMicroseconds = 1;
  double latencyMicroseconds = 1;  ///< Of a load that nothing hides.
};

/// Overrides for the kernels that compute one value. Zero leaves the choice to the compiler.
struct KernelChoice {
  int64_t workGroup = 0;
  int64_t team = 0;  ///< Lanes that share a row.
  int64_t rowsPerLane = 0;
  int64_t vector = 0;    ///< Neighbouring items for each lane.
  int64_t split = 0;     ///< Parts into which a reduction is cut.
  int64_t chunk = 0;     ///< Terms of a contraction between two barriers.
  int64_t columns = 0;   ///< Of a product on the matrix unit, made at once.
  int64_t resident = 0;  ///< Work-groups that must fit on a unit together.
  int64_t steps = 0;     ///< Of a stencil, in each launch.
};

struct Schedule {
  bool floatsToF32 = false, integersToI32 = false;
  Order order = Order::Any;
  int64_t workGroup = 0;
  int64_t tile = 0;  ///< Lanes along each side of a contraction's work-group.
  std::vector<Device> devices = builtInDevices();
  /// By the name of a value; `*` stands for every value that is not named.
  std::map<std::string, KernelChoice> kernels;

  /// Null if there is no such target.
  const Device* deviceNamed(const std::string& name) const;
  KernelChoice choiceFor(const std::string& value) const;
  /// Sets a top-level key from its text on a command line. Throws `xirrt::Error` if either is wrong.
  void set(const std::string& key, const std::string& value);

  static std::vector<Device> builtInDevices();
};

/// Reads a TOML file, or the preset of that name.
Schedule loadSchedule(const std::string& fileOrName);
Schedule parseSchedule(std::string_view text, const std::string& fileName);

/// TOML that reads back as `schedule` without its `[kernel]` tables. Keys that have their defaults are left
/// out.
std::string preambleOf(const Schedule& schedule);
/// The lines of a `[kernel]` table, likewise.
std::vector<std::string> linesOf(const KernelChoice& choice);

}  // namespace xir
