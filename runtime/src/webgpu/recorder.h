// WebGPU's commands as one queue that runs in order. They gather in an encoder, which is submitted when it is
// long, or before anything that goes to the queue directly.
#pragma once

#include <array>
#include <span>

#include "../driver.h"
#include "api.h"

namespace xirrt::webgpu {

class Recorder {
 public:
  /// With `profile`, every dispatch is timed.
  Recorder(Gpu& gpu, bool profile);

  /// Buffers have room for sizes to be rounded up to whole words.
  void write(WGPUBuffer to, std::span<const std::byte> bytes);
  void read(WGPUBuffer from, std::span<std::byte> bytes);
  void copy(WGPUBuffer from, WGPUBuffer to, const Copy& range);

  /// What a bind group must hold at `kTripsBinding`. Each dispatch sees its own part.
  WGPUBuffer trips() const { return trips_.get(); }
  /// `trips` is empty unless the bind group has them.
  void dispatch(int launch, WGPUComputePipeline pipeline, WGPUBindGroup bindings,
                std::span<const int64_t> trips, const std::array<uint32_t, 3>& groups);

  void finish();
  std::vector<Timing> takeTimings() { return std::exchange(timings_, {}); }

 private:
  WGPUCommandEncoder encoder();
  void endPass();
  void submit();
  void readTimestamps(const std::vector<int>& launches);

  Gpu& gpu_;
  Memory trips_, staging_, stamps_;
  uint64_t stagingBytes_ = 0;
  Queries queries_;
  Encoder encoder_;
  Pass pass_;
  std::vector<int> recorded_;       ///< The launches in the encoder.
  std::vector<int64_t> tripWords_;  ///< What `trips_` must hold for them.
  std::vector<Timing> timings_;
};

}  // namespace xirrt::webgpu
