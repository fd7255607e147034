// A target's buffers on the device, by their numbers in the manifest, and the transfers to and from them.
//
// A buffer holds a block of memory, which it may share with other buffers, a checkpoint or an array on the
// host. A shared block is never written: the buffer takes another instead. So carrying an output to an input,
// keeping a checkpoint, and giving a CPU device's output to the host all copy nothing.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "driver.h"

namespace xirrt {

class Buffers {
 public:
  using Share = std::shared_ptr<const Block>;

  /// Allocates all but the inputs, and uploads the constants. The arguments outlive this.
  Buffers(Driver& driver, const Bundle& bundle);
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
  void adoptInput(int buffer, NativeBuffer memory, Scalar scalar);
  void carryInput(int buffer, Share block);
  /// Leaves an input with no block, if it has the caller's. Then no queued work reads an array that no input
  /// has.
  void releaseInput(int buffer);

  /// The items of a scratch buffer where they lie, if that is in the host's memory and nothing else has them.
  std::optional<Array> handOver(int buffer, const Type& type);

  /// The bytes may be changed as soon as this returns.
  void write(int buffer, std::span<const std::byte> bytes);
  /// Returns once the transfer, and so all earlier work, is done.
  void read(int buffer, std::span<std::byte> bytes);
  void copy(const Copy& copy) const { copyBlocks(*named_[copy.from], *named_[copy.to], copy); }
  void copyOut(int buffer, NativeBuffer to, int64_t bytes) const;
  void finish();

  int64_t bytesHeld() const;

 private:
  Share makeBlock(int64_t bytes, std::shared_ptr<const Array> host, bool borrowed);
  /// A block over the caller's items, or null if they must be copied.
  Share borrow(const Array& items);
  /// The block that lies over any of these bytes, if there is one.
  const Block* blockOver(std::span<const std::byte> bytes) const;
  int64_t alignmentOf(Scalar scalar) const { return std::max<int64_t>(target_.alignment, bytesOf(scalar)); }
  Share allocate(int buffer, int64_t bytes);
  void copyBlocks(const Block& from, const Block& to, const Copy& range) const;
  /// The queue is empty.
  void dropFinished();

  Driver& driver_;
  const Target& target_;
  std::vector<Share> held_;
  std::vector<const Block*> named_;
  std::vector<std::vector<Share>> pools_;  ///< The blocks that were made for each buffer.
  std::vector<Share> strays_;              ///< Blocks of no pool, kept while queued commands may use them.
  int64_t serials_ = 0;
};

}  // namespace xirrt
