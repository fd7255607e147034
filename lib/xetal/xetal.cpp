#include "xir/xetal/xetal.h"

namespace xir::xetal {

Program translate(const Source& source) { throw Error(source.name + ": X_eTaL cannot be compiled yet"); }

Parameter parseParameter(std::string_view) { throw Error("X_eTaL cannot be compiled yet"); }

}  // namespace xir::xetal
