#include "boundary.h"
#include "xir/interp/device.h"

const xirrt_plugin* xirrt_interpreter() {
  static constexpr xirrt_plugin kPlugin{XIR_VERSION, xir::interpreterDevice};
  return &kPlugin;
}
