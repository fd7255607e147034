// What the C libraries share: exceptions as statuses, and the caller's memory as arrays. Each library hides
// these symbols, so it has a message of its own.
#pragma once

#include <fmt/format.h>

#include <climits>
#include <new>

#include "xirrt.h"
#include "xirrt/host_memory.h"
#include "xirrt/session.h"

/// A C++ object passes between two libraries, so they must be of one version.
struct xirrt_plugin {  // NOLINT(readability-identifier-naming)
  const char* version;
  xirrt::Device (*make)();
};

namespace xirrt::api {

/// An Error that is the caller's, whatever the function's other Errors mean.
class BadArgument : public Error {
 public:
  using Error::Error;
};

inline thread_local std::string messageText;
inline thread_local const char* message = "";

inline xirrt_status fail(xirrt_status status, const char* text) noexcept {
  try {
    message = (messageText = text).c_str();
  } catch (const std::bad_alloc&) {
    message = "the host is out of memory";
  }
  return status;
}

/// Does `work`. A plain Error from it means `usual`.
xirrt_status guarded(xirrt_status usual, auto work) noexcept {
  try {
    work();
    return XIRRT_OK;
  } catch (const BadArgument& fault) {
    return fail(XIRRT_BAD_ARGUMENT, fault.what());
  } catch (const CheckFailed& fault) {
    return fail(XIRRT_CHECK_FAILED, fault.what());
  } catch (const DeviceError& fault) {
    return fail(XIRRT_DEVICE_FAILED, fault.what());
  } catch (const Error& fault) {
    return fail(usual, fault.what());
  } catch (const std::bad_alloc& fault) {
    return fail(XIRRT_OUT_OF_MEMORY, messageOf(fault));
  } catch (const std::exception& fault) {
    return fail(XIRRT_INTERNAL_ERROR, fault.what());
  }
}

template <class T>
T* given(T* pointer, const char* name) {
  if (!pointer) throw BadArgument(fmt::format("`{}` is NULL", name));
  return pointer;
}

/// The caller's items as an array of the shape of `type`, which owns nothing. `what` is "input" or "output".
inline Array viewOf(xirrt_scalar scalar, const void* items, size_t count, const Type& type,
                    std::string_view what, const std::string& name) {
  static_assert(int{XIRRT_F64} == static_cast<int>(Scalar::F64));
  if (static_cast<unsigned>(scalar) > XIRRT_F64) throw BadArgument("`scalar` is not an xirrt_scalar");
  if (count != static_cast<size_t>(type.count())) {
    throw BadArgument(
        fmt::format("{} %{} is {} and has {} items, not {}", what, name, type.str(), type.count(), count));
  }
  const auto held = static_cast<Scalar>(scalar);
  if (count > 0 && reinterpret_cast<uintptr_t>(given(items, "items")) % bytesOf(held) != 0)
    throw BadArgument(fmt::format("`items` is not aligned for {}", nameOf(held)));
  return {{held, type.shape}, {std::shared_ptr<void>(), static_cast<std::byte*>(const_cast<void*>(items))}};
}

}  // namespace xirrt::api
