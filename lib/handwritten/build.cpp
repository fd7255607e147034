#include <fmt/format.h>

#include "source.h"
#include "xir/kernel/dispatch.h"

namespace xir {
namespace {

using namespace handwritten;

Entry entryOf(const Source& source, const Device& device, const HandwrittenOptions& options) {
  const Language language = source.kernel().language;
  if (language != Language::Triton)
    return (language == Language::Wgsl ? checkWgsl : checkOpenCl)(source, device);
  if (options.allowTriton) return compileTriton(source, device);
  source.fail({}, "compiling Triton executes the kernel's Python; if you trust it, pass --allow-triton");
}

/// The text's own group, where it has one, must be the statement's.
Shape groupOf(const Source& source, const Entry& entry) {
  const size_t rank = source.kernel().grid.size();
  Shape group = entry.group;
  while (group.size() > rank && group.back() == 1) group.pop_back();
  if (group.empty()) return source.group();
  if (group.size() > rank)
    source.fail(entry.offset, "the kernel's work-group has more dimensions than its grid");
  group.resize(rank, 1);
  const Shape& named = source.kernel().group;
  if (!named.empty() && source.kernel().language != Language::Triton && named != group) {
    source.fail(entry.offset, fmt::format("the kernel's work-group is [{}], but the statement has group=[{}]",
                                          fmt::join(group, " "), fmt::join(named, " ")));
  }
  return group;
}

}  // namespace

BuiltKernel build(const Handwritten& kernel, const Device& device, const Schedule& schedule,
                  const HandwrittenOptions& options, const std::string& fileName) {
  const Source source(kernel, device, schedule, options, fileName);
  Entry entry = entryOf(source, device, options);
  const Shape group = groupOf(source, entry);
  Shape grid = kernel.grid;
  for (size_t axis = 0; axis < group.size(); ++axis) {
    // Triton's grid counts programs, and each is a work-group.
    const int64_t groups =
        kernel.language == Language::Triton ? grid[axis] : ceilDiv(grid[axis], group[axis]);
    // NVIDIA has WebGPU's limit along all but the first dimension.
    if (groups > kMostGroupsAlong && (device.wgsl || (device.ptx && axis > 0))) {
      source.fail({}, fmt::format("it has {} work-groups along dimension {}, and the target {} allows {}",
                                  groups, axis + 1, device.name, kMostGroupsAlong));
    }
    grid[axis] = groups * group[axis];
  }
  return {std::move(entry.name), std::move(entry.code), grid, group, entry.localBytes, entry.alignment};
}

}  // namespace xir
