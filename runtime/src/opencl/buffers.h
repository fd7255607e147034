// A target's buffers on the device, by their numbers in the manifest, and the transfers to and from them.
#pragma once

#include <span>
#include <vector>

#include "hardware.h"
#include "xirrt/bundle.h"

namespace xirrt::opencl {

class Buffers {
 public:
  /// Allocates every buffer and uploads the constants. The arguments outlive this.
  Buffers(const Context& context, const Queue& queue, const Hardware& hardware, const Bundle& bundle,
          const Target& target);
  Buffers(const Buffers&) = delete;
  Buffers& operator=(const Buffers&) = delete;
  /// Waits for the queue, whose kernels may be reading the host's arrays.
  ~Buffers();

  /// For an alias, the buffer that it names now.
  cl_mem operator[](int buffer) const { return named_[buffer]; }
  void pointAlias(int alias, int buffer) { named_[alias] = named_[buffer]; }

  /// Gives an input's buffer its items. Returns true if that made it another `cl_mem`, which kernels must be
  /// given.
  bool fillInput(int buffer, const Array& items);

  /// These two return once the transfer, and so all earlier work, is done.
  void write(int buffer, std::span<const std::byte> bytes) const;
  void read(int buffer, std::span<std::byte> bytes) const;

  void queueCopy(int from, int to, int64_t bytes) const;

 private:
  void allocate(int buffer, int64_t bytes, void* hostItems = nullptr);

  cl_context context_;
  cl_command_queue queue_;
  const Hardware& hardware_;
  const Target& target_;
  std::vector<Array> borrowed_;  ///< The array that a buffer lies over, or an empty one.
  std::vector<Memory> owned_;
  std::vector<cl_mem> named_;
};

}  // namespace xirrt::opencl
