// The one exception type for faults that a user can mend: a bad program, input, bundle or device.
#pragma once

#include <stdexcept>

namespace xirrt {

/// The message is complete: it names the place and the cause, and is shown as it stands.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace xirrt
