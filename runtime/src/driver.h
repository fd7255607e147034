// What differs between OpenCL and WebGPU: memory, launches, and one queue that runs them in order. The
// executor does the rest, for both.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "xirrt/device.h"

namespace xirrt {

/// One allocation on the device.
struct Block {
  std::shared_ptr<const Array> host;  ///< What it lies over, if anything.
  std::shared_ptr<void> memory;       ///< The driver's handle.
  int64_t bytes = 0;
  int64_t serial = 0;     ///< Unlike a handle, never used again.
  bool borrowed = false;  ///< It is the caller's, and only until that input is bound again.
};

/// What a launch gives one of its arguments: a buffer, or else a loop's trip.
struct Given {
  const Block* block = nullptr;
  int64_t trip = 0;
};

/// One execution of a launch, in nanoseconds on the device's clock.
struct Timing {
  int launch = 0;
  uint64_t queued = 0, start = 0, end = 0;
};

/// A target whose kernels have been built.
class Driver {
 public:
  virtual ~Driver() = default;
  virtual const Target& target() const = 0;
  /// Whether its memory is taken from the host's.
  virtual bool onHost() const = 0;
  /// Whether a block may lie over the host's memory, and be the faster for it.
  virtual bool sharesHostMemory() const { return false; }

  /// Gives the memory of a block that has all else.
  virtual std::shared_ptr<void> allocate(const Block& block) = 0;
  /// The caller's own buffer, which must hold that many bytes, and a block's as the caller may have it.
  /// If kernels are to read the buffer, `alignment` is what they assume of it.
  virtual std::shared_ptr<void> adopt(NativeBuffer /*buffer*/, int64_t /*bytes*/,
                                      std::optional<int64_t> /*alignment*/) {
    refuseBuffers();
  }
  virtual NativeBuffer expose(const Block& /*block*/) { refuseBuffers(); }

  /// The bytes may be changed as soon as this returns.
  virtual void write(const Block& to, std::span<const std::byte> bytes) = 0;
  /// Returns once the transfer, and so all earlier work, is done.
  virtual void read(const Block& from, std::span<std::byte> bytes) = 0;
  /// Of `range`, only the offsets and the size count. No transfer or copy is empty.
  virtual void copy(const Block& from, const Block& to, const Copy& range) = 0;

  /// Launches are numbered from 0 in the order that they are prepared.
  virtual void prepare(const Launch& launch) = 0;
  virtual void launch(int number, std::span<const Given> arguments) = 0;
  virtual void finish() = 0;
  /// With `LoadOptions::profile`, after a wait: the launches since this was last called.
  virtual std::vector<Timing> takeTimings() = 0;
};

/// `report` says what the driver chose to load.
std::unique_ptr<Executor> makeExecutor(std::unique_ptr<Driver> driver, Report report, const Bundle& bundle,
                                       const LoadOptions& options);

}  // namespace xirrt
