#include "webgpu.h"

#include <fmt/core.h>

namespace xir {

void checkForWebGpu(const Program& program, const CompileOptions& options) {
  if (isFixed(options.schedule.order)) {
    throw Error(
        fmt::format("the order '{}' fixes every bit, but WGSL may flush subnormals and need not fuse a "
                    "multiply-add; compile for webgpu with --order any",
                    nameOf(options.schedule.order)));
  }
  for (const Value& value : program.values) {
    if (const Scalar scalar = value.type.scalar; bytesOf(scalar) > 4) {
      throw Error(fmt::format("{}:{}:{}: error: %{} is {}, and WebGPU has no {}; narrow it with {}",
                              options.sourceName, value.position.line, value.position.column, value.name,
                              value.type.str(), nameOf(scalar),
                              isFloat(scalar) ? "--float f32" : "--int i32"));
    }
    if (value.body) checkForWebGpu(*value.body, options);
  }
}

xirrt::Site cutLoopSite() {
  return {
      .message =
          "the driver cut a kernel's loops short, as lavapipe does after 65,535 trips; use another device"};
}

}  // namespace xir
