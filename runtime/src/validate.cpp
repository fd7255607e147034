// What the runtime relies on in a manifest. Nothing here can vouch for the kernels themselves.
#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "xirrt/bundle.h"
#include "xirrt/error.h"

namespace xirrt {
namespace {

constexpr size_t kMaxRank = 64;
/// Enough for a position on every axis, and a value.
constexpr int kMaxSiteNumbers = 256;

template <class... Arguments>
void require(bool holds, fmt::format_string<Arguments...> cause, Arguments&&... arguments) {
  if (!holds) throw Error(fmt::format(cause, std::forward<Arguments>(arguments)...));
}

template <class T>
const T& at(const std::vector<T>& list, int index, std::string_view what) {
  require(index >= 0 && index < std::ssize(list), "there is no {} {}", what, index);
  return list[index];
}

int64_t checkedBytes(Scalar scalar, const Shape& shape) {
  require(shape.size() <= kMaxRank, "a shape has {} axes", shape.size());
  const bool empty = std::ranges::count(shape, 0) > 0;
  int64_t bytes = empty ? 0 : bytesOf(scalar);
  for (const int64_t length : shape)
    require(length >= 0 && !__builtin_mul_overflow(bytes, length, &bytes), "the shape [{}] is impossible",
            fmt::join(shape, " "));
  return bytes;
}

int64_t deviceBytes(const Port& port) { return checkedBytes(port.deviceScalar, port.type.shape); }

int64_t fileSize(const Bundle& bundle, const std::string& name) {
  const auto found = bundle.files.find(name);
  require(found != bundle.files.end(), "the file '{}' is missing", name);
  return std::ssize(found->second);
}

void checkOptionalFile(const Bundle& bundle, const std::string& name) {
  if (!name.empty()) fileSize(bundle, name);
}

void checkPort(const Port& port) {
  checkedBytes(port.type.scalar, port.type.shape);
  const Scalar declared = port.type.scalar;
  const Scalar narrow = isFloat(declared) ? Scalar::F32 : isInteger(declared) ? Scalar::I32 : declared;
  require(port.deviceScalar == declared || port.deviceScalar == narrow,
          "%{} is {}, which cannot be held as {}", port.name, port.type.str(), nameOf(port.deviceScalar));
}

void checkFrozen(const Bundle& bundle) {
  const Manifest& manifest = bundle.manifest;
  std::set<int> taken;
  for (const FrozenInput& input : manifest.frozen) {
    const bool inRange =
        input.position >= 0 && std::cmp_less(input.position, manifest.inputs.size() + manifest.frozen.size());
    require(inRange && taken.insert(input.position).second, "a frozen input cannot have position {}",
            input.position);
    require(fileSize(bundle, input.file) == checkedBytes(input.type.scalar, input.type.shape),
            "the file '{}' does not hold {}", input.file, input.type.str());
  }
}

class TargetChecker {
 public:
  TargetChecker(const Bundle& bundle, const Target& target)
      : bundle_(bundle), manifest_(bundle.manifest), target_(target) {}

  void check() {
    checkOptionalFile(bundle_, target_.plan);
    for (const Module& module : target_.modules)
      for (const std::string& file : {module.source, module.spirv, module.binary})
        checkOptionalFile(bundle_, file);
    for (const Kernel& kernel : target_.kernels) {
      at(target_.modules, kernel.module, "module");
      require(kernel.workGroup >= 1 && kernel.localBytes >= 0, "kernel {} has an impossible size",
              kernel.name);
    }
    for (const Buffer& buffer : target_.buffers) checkBuffer(buffer);
    require(std::ranges::count(target_.buffers, Buffer::Kind::Status, &Buffer::kind) <= 1,
            "there are two status buffers");
    checkInputs();
    require(target_.alignment >= 1, "its alignment is {}", target_.alignment);
    checkSteps(target_.steps, 0);
    require(target_.outputs.size() == manifest_.outputs.size(), "it has {} outputs, not {}",
            target_.outputs.size(), manifest_.outputs.size());
    for (size_t i = 0; i < target_.outputs.size(); ++i)
      checkRoom(target_.outputs[i], deviceBytes(manifest_.outputs[i]));
  }

 private:
  void checkBuffer(const Buffer& buffer) const {
    require(buffer.bytes >= 0, "a buffer has {} bytes", buffer.bytes);
    if (buffer.kind == Buffer::Kind::Input) {
      const Port& port = at(manifest_.inputs, buffer.input, "input");
      require(buffer.bytes >= deviceBytes(port), "{} bytes cannot hold input %{}", buffer.bytes, port.name);
    } else if (buffer.kind == Buffer::Kind::Constant) {
      require(buffer.bytes >= fileSize(bundle_, buffer.file), "{} bytes cannot hold '{}'", buffer.bytes,
              buffer.file);
    } else if (buffer.kind == Buffer::Kind::Memo) {
      constexpr int64_t kMostMemoBytes = 1 << 16;
      require(buffer.bytes <= kMostMemoBytes, "a memo has {} bytes, but the limit is {}", buffer.bytes,
              kMostMemoBytes);
    }
  }

  void checkInputs() const {
    std::vector<int> buffers(manifest_.inputs.size());
    for (const Buffer& buffer : target_.buffers)
      if (buffer.kind == Buffer::Kind::Input) ++buffers[buffer.input];
    for (size_t i = 0; i < buffers.size(); ++i)
      require(buffers[i] == 1, "input %{} has {} buffers", manifest_.inputs[i].name, buffers[i]);
  }

  /// The bytes that buffer `index` is sure to have at this step.
  int64_t roomIn(int index) const {
    const Buffer& buffer = at(target_.buffers, index, "buffer");
    if (buffer.kind != Buffer::Kind::Alias) return buffer.kind == Buffer::Kind::Status ? 0 : buffer.bytes;
    const auto found = aliases_.find(index);
    require(found != aliases_.end(), "alias {} is used outside its loop", index);
    return found->second;
  }

  void checkRoom(int index, int64_t bytes) const {
    require(bytes >= 0 && roomIn(index) >= bytes, "buffer {} cannot hold {} bytes", index, bytes);
  }

  void checkSteps(const std::vector<Step>& steps, int depth) {
    for (const Step& step : steps) {
      require(step.launch.has_value() + step.loop.has_value() + step.copy.has_value() == 1,
              "a step must be either a launch, a loop or a copy");
      if (step.copy) checkCopy(*step.copy);
      if (step.launch) checkLaunch(*step.launch, depth);
      if (step.loop) checkLoop(*step.loop, depth);
    }
  }

  void checkCopy(const Copy& copy) const {
    constexpr int64_t kLargest = INT64_MAX / 2, kWord = 4;
    for (const int64_t number : {copy.bytes, copy.fromOffset, copy.toOffset})
      require(number >= 0 && number <= kLargest, "a copy cannot have {} as a size or offset", number);
    require(copy.fromOffset % kWord == 0 && copy.toOffset % kWord == 0, "a copy must begin at a whole word");
    checkRoom(copy.from, copy.fromOffset + copy.bytes);
    checkWritten(copy.to, copy.toOffset + copy.bytes);
  }

  static void checkGrid(const Launch& launch, const Kernel& kernel) {
    const auto& [grid, group] = std::tie(launch.grid, launch.group);
    bool holds = grid.size() <= 3 && (group.empty() || group.size() == grid.size());
    for (size_t axis = 0; holds && axis < group.size(); ++axis)
      holds = group[axis] > 0 && grid[axis] % group[axis] == 0;
    require(holds && (grid.empty() || (checkedBytes(Scalar::Bool, group) == kernel.workGroup &&
                                       checkedBytes(Scalar::Bool, grid) == launch.groups * kernel.workGroup)),
            "kernel {} cannot have the grid [{}] in groups of [{}]", kernel.name, fmt::join(grid, " "),
            fmt::join(group, " "));
  }

  void checkLaunch(const Launch& launch, int depth) const {
    const Kernel& kernel = at(target_.kernels, launch.kernel, "kernel");
    require(launch.groups >= 0 && launch.groups <= INT64_MAX / kernel.workGroup,
            "kernel {} cannot have {} groups", kernel.name, launch.groups);
    checkGrid(launch, kernel);
    if (launch.site) at(manifest_.sites, *launch.site, "site");
    for (const Argument& argument : launch.arguments) {
      if (argument.kind == Argument::Kind::Buffer) {
        roomIn(argument.index);
        const Buffer::Kind kind = target_.buffers[argument.index].kind;
        require(!argument.written || (kind != Buffer::Kind::Input && kind != Buffer::Kind::Constant),
                "kernel {} cannot write buffer {}", kernel.name, argument.index);
      } else {
        require(argument.index >= 0 && argument.index < depth, "kernel {} is in no loop at depth {}",
                kernel.name, argument.index);
      }
    }
  }

  void checkLoop(const Loop& loop, int depth) {
    require(loop.trips >= 0, "a loop has a negative count");
    for (const Level& level : loop.path) {
      at(manifest_.sites, level.site, "site");
      require(level.items > 0, "a region around a loop cannot have {} items", level.items);
    }
    if (const auto& trips = loop.dynamicTrips) {
      require(isInteger(trips->scalar), "a count of trips cannot be {}", nameOf(trips->scalar));
      checkRoom(trips->buffer, checkedBytes(trips->scalar, {trips->count}));
    }
    const Carry& carry = loop.carry;
    // One trip or none never reaches the spare buffer.
    const bool needsSpare = loop.dynamicTrips || loop.trips > 1;
    checkRoom(carry.initial, carry.bytes);
    checkWritten(carry.result, carry.bytes);
    if (needsSpare) checkWritten(carry.spare, carry.bytes);
    for (const int alias : {carry.current, carry.next}) {
      const bool isAlias = at(target_.buffers, alias, "buffer").kind == Buffer::Kind::Alias;
      require(isAlias && aliases_.emplace(alias, carry.bytes).second, "buffer {} is not a free alias", alias);
    }
    checkSteps(loop.body, depth + 1);
    aliases_.erase(carry.current);
    aliases_.erase(carry.next);
  }

  void checkWritten(int index, int64_t bytes) const {
    checkRoom(index, bytes);
    const Buffer::Kind kind = target_.buffers[index].kind;
    require(kind == Buffer::Kind::Scratch || kind == Buffer::Kind::Alias,
            "a loop or copy cannot write buffer {}", index);
  }

  const Bundle& bundle_;
  const Manifest& manifest_;
  const Target& target_;
  std::map<int, int64_t> aliases_;  ///< Of the enclosing loops, with the bytes of their states.
};

void checkTarget(const Bundle& bundle, const Target& target, std::string_view name) {
  try {
    TargetChecker(bundle, target).check();
  } catch (const Error& fault) {
    throw Error(fmt::format("{}: {}", name, fault.what()));
  }
}

}  // namespace

void validateBundle(const Bundle& bundle) {
  const Manifest& manifest = bundle.manifest;
  std::ranges::for_each(manifest.inputs, checkPort);
  std::ranges::for_each(manifest.outputs, checkPort);
  checkOptionalFile(bundle, manifest.program);
  checkFrozen(bundle);
  for (const Site& site : manifest.sites) {
    const int least = site.afterValue ? 1 : 0;
    require(site.numbers >= least && site.numbers <= kMaxSiteNumbers, "a site cannot have {} numbers",
            site.numbers);
  }
  for (const Target& target : manifest.targets) checkTarget(bundle, target, "target " + target.name);
  for (int i = 0; manifest.tuning && i < std::ssize(manifest.tuning->candidates); ++i) {
    const Candidate& candidate = manifest.tuning->candidates[i];
    require(!candidate.choices.empty(), "candidate {} makes no choice", i);
    checkTarget(bundle, candidate.target, fmt::format("candidate {}", i));
  }
}

}  // namespace xirrt
