// Copies between the host's ordinary memory and a device's buffers. Each returns when it, and so all earlier
// work on the queue, is done, unless it has no bytes.
//
// A GPU's own memory is reached at full speed only from pinned memory, and one core cannot fill that as fast
// as the bus empties it. So several threads pass a large array through small pinned buffers.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "hardware.h"

namespace xirrt::opencl {

class Transfers {
 public:
  Transfers(cl_context context, cl_command_queue queue, const Hardware& hardware);
  Transfers(const Transfers&) = delete;
  Transfers& operator=(const Transfers&) = delete;
  ~Transfers();

  void write(cl_mem to, std::span<const std::byte> bytes);
  void read(cl_mem from, std::span<std::byte> bytes);

 private:
  /// What one thread uses.
  struct Lane {
    Queue queue;
    Memory pinned;
    std::byte* items = nullptr;
  };
  using Move = std::function<void(cl_command_queue queue, std::byte* pinned, size_t offset, size_t size)>;

  bool staged(size_t bytes) const;
  void inPieces(size_t bytes, const Move& move);

  cl_context context_;
  cl_command_queue queue_;
  const Hardware& hardware_;
  std::vector<Lane> lanes_;
};

}  // namespace xirrt::opencl
