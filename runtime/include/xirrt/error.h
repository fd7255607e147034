// The one exception type for faults that a user can mend: a bad program, input, bundle or device.
#pragma once

#include <stdexcept>

#include "xirrt/text.h"

namespace xirrt {

/// The message is complete: it names the place and the cause, and is shown as it stands. Whatever
/// names or paths it quotes, it is printable UTF-8.
class Error : public std::runtime_error {
 public:
  explicit Error(std::string_view message) : std::runtime_error(printable(message)) {}
};

}  // namespace xirrt
