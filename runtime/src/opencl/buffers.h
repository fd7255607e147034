// A target's buffers on the device, by their numbers in the manifest, and the transfers to and from them.
//
// A buffer holds a block of memory, which it may share with other buffers, a checkpoint or an array on the
// host. A shared block is never written: the buffer takes another instead. So carrying an output to an input,
// keeping a checkpoint, and giving a CPU device's output to the host all copy nothing.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "hardware.h"
#include "transfer.h"
#include "xirrt/device.h"

namespace xirrt::opencl {

struct Block {
  std::shared_ptr<const Array> host;  ///< What it lies over, if anything.
  Memory memory;
  int64_t bytes = 0;
  int64_t serial = 0;     ///< Unlike a handle, never used again.
  bool borrowed = false;  ///< It is the caller's, and only until that input is bound again.
};

class Buffers {
 public:
  using Share = std::shared_ptr<const Block>;

  /// Allocates all but the inputs, and uploads the constants. The arguments outlive this.
  Buffers(cl_context context, cl_command_queue queue, const Hardware& hardware, const Bundle& bundle,
          const Target& target);
  Buffers(const Buffers&) = delete;
  Buffers& operator=(const Buffers&) = delete;
  /// Waits for the queue, whose kernels may be reading the host's arrays.
  ~Buffers();

  /// For an alias, the block of the buffer that it names now.
  const Block& operator[](int buffer) const { return *named_[buffer]; }
  void pointAlias(int alias, int buffer) { named_[alias] = named_[buffer]; }

  Share share(int buffer) const { return held_[buffer]; }
  void hold(int buffer, Share block);

  /// Leaves the buffer with a block that nothing else needs, but perhaps the buffer `dead`.
  void makeWritable(int buffer, std::optional<int> dead = {});

  /// Three ways to give an input its items.
  void fillInput(int buffer, const Array& items, Binding binding);
  void adoptInput(int buffer, cl_mem memory);
  void carryInput(int buffer, Share block);
  /// Leaves an input with no block, if it has the caller's.
  void releaseInput(int buffer);

  /// The items of a scratch buffer where they lie, if that is in the host's memory and nothing else has them.
  std::optional<Array> handOver(int buffer, const Type& type);

  /// The bytes may be changed as soon as this returns.
  void write(int buffer, std::span<const std::byte> bytes);
  /// Returns once the transfer, and so all earlier work, is done.
  void read(int buffer, std::span<std::byte> bytes);
  void queueCopy(cl_mem from, cl_mem to, int64_t bytes) const;
  void finish();

  /// Throws an Error unless the caller's buffer is of this context and holds that many bytes.
  void checkForeign(cl_mem memory, int64_t bytes) const;

  int64_t bytesHeld() const;

 private:
  Share makeBlock(int64_t bytes, std::shared_ptr<const Array> host, bool borrowed);
  Share allocate(int buffer, int64_t bytes);
  /// The queue is empty.
  void dropFinished();

  cl_context context_;
  cl_command_queue queue_;
  const Hardware& hardware_;
  const Target& target_;
  Transfers transfers_;
  std::vector<Share> held_;
  std::vector<const Block*> named_;
  std::vector<std::vector<Share>> pools_;  ///< The blocks that were made for each buffer.
  std::vector<Share> strays_;              ///< Blocks of no pool, kept while queued commands may use them.
  std::vector<std::vector<std::byte>> staged_;  ///< What queued writes read.
  int64_t serials_ = 0;
};

}  // namespace xirrt::opencl
