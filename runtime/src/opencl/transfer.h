// Copies between the host's ordinary memory and a device's buffers. Each returns when it, and so all earlier
// work on the queue, is done, unless it has no bytes.
//
// A GPU's own memory is reached at full speed only from pinned memory, and one core fills that at a tenth of
// the speed of the bus. So a large array passes through a small pinned ring, which many threads fill or
// drain. Only the caller's thread speaks to the driver, since threads that take turns in it lose more than
// they gain. Queued transfers touch only the ring, so after a fault the caller's bytes are its own again.
#pragma once

#include <future>
#include <optional>
#include <span>

#include "api.h"
#include "xirrt/manifest.h"

namespace xirrt::opencl {

/// If one run's transfers repay the ring, starts to make its pages, which takes less time than a context.
std::future<Array> expectTransfers(const Manifest& manifest);

class Transfers {
 public:
  /// `distant` says that the device has memory of its own. Any `pages` are pinned now.
  Transfers(cl_context context, cl_command_queue queue, bool distant, std::future<Array> pages);
  Transfers(const Transfers&) = delete;
  Transfers& operator=(const Transfers&) = delete;
  ~Transfers();

  void write(cl_mem to, std::span<const std::byte> bytes);
  void read(cl_mem from, std::span<std::byte> bytes);

 private:
  /// Whether to use the ring, which this makes when that first pays.
  bool useRing(size_t bytes);
  void pin(Array pages);

  cl_context context_;
  cl_command_queue queue_;
  bool distant_;
  size_t largeBytes_ = 0;  ///< Moved so far, in transfers large enough for the ring.
  std::optional<Array> pages_;
  Memory pinned_;
  std::byte* ring_ = nullptr;
};

}  // namespace xirrt::opencl
