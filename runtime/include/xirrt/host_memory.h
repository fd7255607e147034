// The host's free memory. Linux grants almost any allocation and kills the process that then touches too
// much, so whatever allocates in bulk asks here first.
#pragma once

#include <cstdint>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>

namespace xirrt {

/// Asking costs tens of microseconds, so it is done once for this many bytes, and as many are kept in
/// reserve.
inline constexpr int64_t kUncheckedBytes = int64_t{64} << 20;

/// What the process can take without being killed, on the machine and within its control groups. `root` holds
/// `proc` and `sys`. With neither, there is no limit.
int64_t freeHostBytes(const std::string& root = "");

/// Not an Error, which the interpreter would take for a failed check.
class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(const std::string& message) : message_(message) {}
  const char* what() const noexcept override { return message_.what(); }

 private:
  std::runtime_error message_;  ///< Unlike a string, it is copied without allocating.
};

/// Throws OutOfMemory unless the host can hold one more array of that size.
void requireHostMemory(int64_t bytes);

/// "WHAT needs 2000 bytes (2.0 kB), but LIMIT 1000 bytes (1.0 kB)".
std::string describeShortage(std::string_view what, int64_t needed, std::string_view limit,
                             int64_t available);

/// In words for a user, and without allocating.
inline const char* messageOf(const std::bad_alloc& fault) {
  return dynamic_cast<const OutOfMemory*>(&fault) ? fault.what() : "the host is out of memory";
}

}  // namespace xirrt
