#include "recorder.h"

#include <algorithm>
#include <cstring>

namespace xirrt::webgpu {
namespace {

/// A submission costs as much as some tens of dispatches, and the device is idle until the first.
constexpr uint32_t kDispatchesPerSubmission = 128;
constexpr size_t kWordBytes = 4;
/// Arrays pass to and from the device in pieces, since each needs mapped memory of its size.
constexpr size_t kPieceBytes = 16 << 20;
/// WGSL spaces the items of a uniform array 16 bytes apart.
constexpr size_t kWordsPerTrip = 2, kWordsPerDispatch = kTripsBytes / sizeof(int64_t);

size_t inWords(size_t bytes) { return (bytes + kWordBytes - 1) / kWordBytes * kWordBytes; }

}  // namespace

Recorder::Recorder(Gpu& gpu, bool profile)
    : gpu_(gpu),
      trips_(gpu.allocate(uint64_t{kDispatchesPerSubmission} * kTripsBytes,
                          WGPUBufferUsage_Uniform | WGPUBufferUsage_CopyDst)) {
  if (!profile) return;
  const WGPUQuerySetDescriptor descriptor{.type = WGPUQueryType_Timestamp,
                                          .count = 2 * kDispatchesPerSubmission};
  queries_.reset(wgpuDeviceCreateQuerySet(gpu.device(), &descriptor));
  stamps_ = gpu.allocate(descriptor.count * sizeof(uint64_t),
                         WGPUBufferUsage_QueryResolve | WGPUBufferUsage_CopySrc);
}

WGPUCommandEncoder Recorder::encoder() {
  endPass();
  if (!encoder_) encoder_.reset(wgpuDeviceCreateCommandEncoder(gpu_.device(), nullptr));
  return encoder_.get();
}

void Recorder::endPass() {
  if (pass_) wgpuComputePassEncoderEnd(pass_.get());
  pass_.reset();
}

void Recorder::submit() {
  if (!encoder_) return;
  const Commands commands(wgpuCommandEncoderFinish(encoder(), nullptr));
  encoder_.reset();
  const std::vector<int> launches = std::exchange(recorded_, {});
  if (const std::vector<int64_t> words = std::exchange(tripWords_, {}); !words.empty())
    wgpuQueueWriteBuffer(gpu_.queue(), trips(), 0, words.data(), std::span(words).size_bytes());
  gpu_.check("record its commands");
  WGPUCommandBuffer raw = commands.get();
  wgpuQueueSubmit(gpu_.queue(), 1, &raw);
  if (queries_ && !launches.empty()) readTimestamps(launches);
}

void Recorder::finish() {
  submit();
  gpu_.check("run its commands");
  wgpuDevicePoll(gpu_.device(), /*wait=*/1, nullptr);
  gpu_.check("run its commands");
}

void Recorder::write(WGPUBuffer to, std::span<const std::byte> bytes) {
  submit();
  const size_t whole = bytes.size() / kWordBytes * kWordBytes;
  for (size_t at = 0; at < whole; at += kPieceBytes) {
    if (at > 0) finish();
    wgpuQueueWriteBuffer(gpu_.queue(), to, at, &bytes[at], std::min(kPieceBytes, whole - at));
    encoder();  // A write waits for a submission.
  }
  if (whole < bytes.size()) {
    std::array<std::byte, kWordBytes> last{};
    std::ranges::copy(bytes.subspan(whole), last.begin());
    wgpuQueueWriteBuffer(gpu_.queue(), to, whole, last.data(), last.size());
  }
  gpu_.check("write a buffer");
}

void Recorder::read(WGPUBuffer from, std::span<std::byte> bytes) {
  submit();
  if (const size_t wanted = std::min(inWords(bytes.size()), kPieceBytes); wanted > stagingBytes_) {
    staging_ = gpu_.allocate(wanted, WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst);
    stagingBytes_ = wanted;
  }
  const auto note = [](WGPUMapAsyncStatus status, WGPUStringView, void* mapped, void*) {
    *static_cast<bool*>(mapped) = status == WGPUMapAsyncStatus_Success;
  };
  for (size_t at = 0; at < bytes.size(); at += kPieceBytes) {
    const size_t size = std::min(kPieceBytes, bytes.size() - at);
    wgpuCommandEncoderCopyBufferToBuffer(encoder(), from, at, staging_.get(), 0, inWords(size));
    submit();
    bool mapped = false;
    wgpuBufferMapAsync(staging_.get(), WGPUMapMode_Read, 0, inWords(size),
                       {nullptr, WGPUCallbackMode_AllowSpontaneous, note, &mapped});
    wgpuDevicePoll(gpu_.device(), /*wait=*/1, nullptr);
    gpu_.check("read a buffer");
    if (!mapped) throw DeviceError("WebGPU could not read a buffer");
    std::memcpy(&bytes[at], wgpuBufferGetConstMappedRange(staging_.get(), 0, inWords(size)), size);
    wgpuBufferUnmap(staging_.get());
  }
}

void Recorder::copy(WGPUBuffer from, WGPUBuffer to, const Copy& range) {
  wgpuCommandEncoderCopyBufferToBuffer(encoder(), from, range.fromOffset, to, range.toOffset,
                                       inWords(range.bytes));
}

void Recorder::dispatch(int launch, WGPUComputePipeline pipeline, WGPUBindGroup bindings,
                        std::span<const int64_t> trips, const std::array<uint32_t, 3>& groups) {
  // Only a pass can be timed.
  if (!pass_ || queries_) {
    const auto stamp = static_cast<uint32_t>(2 * recorded_.size());
    const WGPUComputePassTimestampWrites writes{queries_.get(), stamp, stamp + 1};
    const WGPUComputePassDescriptor descriptor{.timestampWrites = queries_ ? &writes : nullptr};
    pass_.reset(wgpuCommandEncoderBeginComputePass(encoder(), &descriptor));
  }
  const size_t first = tripWords_.size();
  if (!trips.empty()) tripWords_.resize(first + kWordsPerDispatch);
  for (size_t i = 0; i < trips.size(); ++i) tripWords_[first + i * kWordsPerTrip] = trips[i];
  const auto offset = static_cast<uint32_t>(first * sizeof(int64_t));
  wgpuComputePassEncoderSetPipeline(pass_.get(), pipeline);
  wgpuComputePassEncoderSetBindGroup(pass_.get(), 0, bindings, trips.empty() ? 0 : 1, &offset);
  wgpuComputePassEncoderDispatchWorkgroups(pass_.get(), groups[0], groups[1], groups[2]);
  recorded_.push_back(launch);
  if (recorded_.size() == kDispatchesPerSubmission) submit();
}

void Recorder::readTimestamps(const std::vector<int>& launches) {
  std::vector<uint64_t> ticks(2 * launches.size());
  wgpuCommandEncoderResolveQuerySet(encoder(), queries_.get(), 0, static_cast<uint32_t>(ticks.size()),
                                    stamps_.get(), 0);
  read(stamps_.get(), std::as_writable_bytes(std::span(ticks)));
  const double period = wgpuQueueGetTimestampPeriod(gpu_.queue());
  const auto nanoseconds = [&](size_t i) {
    return static_cast<uint64_t>(static_cast<long double>(ticks[i]) * period);
  };
  for (size_t i = 0; i < launches.size(); ++i)
    timings_.push_back({launches[i], nanoseconds(0), nanoseconds(2 * i), nanoseconds(2 * i + 1)});
}

}  // namespace xirrt::webgpu
