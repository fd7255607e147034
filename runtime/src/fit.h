// Whether a target's buffers fit a device, judged before any is allocated.
#pragma once

#include <string_view>

#include "xirrt/manifest.h"

namespace xirrt {

/// In bytes.
struct Room {
  int64_t memory = INT64_MAX, buffer = INT64_MAX, local = INT64_MAX;
  bool onHost = false;       ///< The memory is the host's, of which only some is free.
  bool lendsInputs = false;  ///< Inputs may lie where the host already has them.
};

/// The device memory that a buffer takes.
int64_t bytesOf(const Manifest& manifest, const Buffer& buffer);

/// Throws an Error that gives the bytes needed and available.
void checkRoom(const Manifest& manifest, const Target& target, const Room& room);

}  // namespace xirrt
