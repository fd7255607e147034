#include "fit.h"

#include "failure.h"
#include "xirrt/error.h"
#include "xirrt/host_memory.h"

namespace xirrt {
namespace {

int64_t totalBytes(const Manifest& manifest, const Target& target, bool withInputs) {
  int64_t total = 0;
  for (const Buffer& buffer : target.buffers) {
    if (buffer.kind == Buffer::Kind::Input && !withInputs) continue;
    if (__builtin_add_overflow(total, bytesOf(manifest, buffer), &total)) return INT64_MAX;
  }
  return total;
}

void require(std::string_view what, int64_t needed, std::string_view limit, int64_t available) {
  if (needed > available) throw Error(describeShortage(what, needed, limit, available));
}

}  // namespace

int64_t bytesOf(const Manifest& manifest, const Buffer& buffer) {
  if (buffer.kind == Buffer::Kind::Status) return Status::bytesFor(manifest.sites);
  return buffer.kind == Buffer::Kind::Alias ? 0 : buffer.bytes;
}

void checkRoom(const Manifest& manifest, const Target& target, const Room& room) {
  require("the program", totalBytes(manifest, target, true), "the device has", room.memory);
  for (const Buffer& buffer : target.buffers)
    require("one buffer", bytesOf(manifest, buffer), "the device allows", room.buffer);
  for (const Kernel& kernel : target.kernels)
    require("kernel " + kernel.name, kernel.localBytes, "the device's local memory is", room.local);
  if (const int64_t fresh = totalBytes(manifest, target, !room.lendsInputs);
      room.onHost && fresh >= kUncheckedBytes)
    require("the program", fresh, "the device uses the host's memory, whose free part is", freeHostBytes());
}

}  // namespace xirrt
