#include "transfer.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <functional>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace xirrt::opencl {
namespace {

/// The bus moves a piece at a time, and a thread a grain of one. On an H100, half the slots lose a quarter of
/// the speed, and so do six threads.
constexpr size_t kPieceBytes = 4 << 20;
constexpr size_t kGrainBytes = 256 << 10;
constexpr size_t kSlots = 8;
constexpr size_t kMostThreads = 12;

constexpr size_t kLeastRingBytes = 8 << 20;
/// Making the ring takes as long as moving this much without it.
constexpr size_t kRingPaysFromBytes = 128 << 20;
constexpr size_t kHugePageBytes = 2 << 20;

size_t countIn(size_t bytes, size_t each) { return (bytes + each - 1) / each; }

/// Threads that copy the grains of each piece once it is opened to them. Waits last microseconds, which is
/// less than a sleeping thread takes to wake, so they spin.
class Copiers {
 public:
  using Copy = std::function<void(size_t offset, size_t size)>;

  Copiers(size_t bytes, Copy copy)
      : bytes_(bytes), copy_(std::move(copy)), copied_(countIn(bytes, kPieceBytes)) {
    const size_t cores = std::max(std::thread::hardware_concurrency(), 2U);
    try {
      while (threads_.size() < std::min(cores - 1, kMostThreads))
        threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
    } catch (const std::system_error& fault) {
      if (threads_.empty()) throw Error(std::string("cannot start a thread for a transfer: ") + fault.what());
    }
  }

  size_t pieces() const { return copied_.size(); }
  size_t sizeOf(size_t piece) const { return std::min(kPieceBytes, bytes_ - piece * kPieceBytes); }
  void openBefore(size_t piece) { open_ = piece; }
  void await(size_t piece) const {
    while (copied_[piece] < sizeOf(piece)) std::this_thread::yield();
  }

 private:
  void work(const std::stop_token& stop) {
    for (size_t offset; (offset = next_.fetch_add(kGrainBytes)) < bytes_;) {
      for (; offset / kPieceBytes >= open_; std::this_thread::yield())
        if (stop.stop_requested()) return;
      const size_t size = std::min(kGrainBytes, bytes_ - offset);
      copy_(offset, size);
      copied_[offset / kPieceBytes] += size;
    }
  }

  size_t bytes_;
  Copy copy_;
  std::vector<std::atomic<size_t>> copied_;
  std::atomic<size_t> next_ = 0, open_ = 0;
  std::vector<std::jthread> threads_;
};

void await(const Event& event) {
  if (cl_event raw = event.get()) check(clWaitForEvents(1, &raw), "clWaitForEvents");
}

size_t inRing(size_t offset) { return offset % (kSlots * kPieceBytes); }

/// Starts one of the two transfer functions on a piece.
Event startPiece(std::string_view call, auto transfer, cl_command_queue queue, cl_mem buffer, std::byte* ring,
                 size_t piece, size_t size) {
  const size_t offset = piece * kPieceBytes;
  cl_event raw = nullptr;
  check(transfer(queue, buffer, CL_FALSE, offset, size, ring + inRing(offset), 0, nullptr, &raw), call);
  Event event(raw);
  check(clFlush(queue), "clFlush");
  return event;
}

/// Huge pages are pinned five times as fast as the small ones that a driver would allocate.
Array makeRingPages() {
  Array pages(Type{Scalar::Bool, {static_cast<int64_t>(kSlots * kPieceBytes)}});
  std::ranges::fill(pages.bytes(), std::byte{});
  return pages;
}

}  // namespace

std::future<Array> expectTransfers(const Manifest& manifest) {
  size_t large = 0;
  for (const auto* ports : {&manifest.inputs, &manifest.outputs})
    for (const Port& port : *ports)
      if (const size_t bytes = port.type.bytes(); bytes >= kLeastRingBytes) large += bytes;
  return large < kRingPaysFromBytes ? std::future<Array>() : std::async(makeRingPages);
}

Transfers::Transfers(cl_context context, cl_command_queue queue, bool distant, std::future<Array> pages)
    : context_(context), queue_(queue), distant_(distant) {
  if (pages.valid()) pin(pages.get());
}

Transfers::~Transfers() {
  if (!ring_ || ForkWatch<kLibrary>::inChild()) return;
  clEnqueueUnmapMemObject(queue_, pinned_.get(), ring_, 0, nullptr, nullptr);
  clFinish(queue_);
}

bool Transfers::useRing(size_t bytes) {
  if (!distant_ || bytes < kLeastRingBytes) return false;
  if (!ring_ && (largeBytes_ += bytes) >= kRingPaysFromBytes) pin(makeRingPages());
  if (ring_) check(clFinish(queue_), "clFinish");  // So that no thread spins through earlier work.
  return ring_ != nullptr;
}

void Transfers::pin(Array pages) {
  const size_t size = pages.bytes().size();
  pinned_.reset(clCreateBuffer(context_, CL_MEM_USE_HOST_PTR, size, pages.bytes().data(), nullptr));
  if (pinned_) {
    ring_ = static_cast<std::byte*>(clEnqueueMapBuffer(
        queue_, pinned_.get(), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, size, 0, nullptr, nullptr, nullptr));
  }
  // A host may limit pinned memory, and plain transfers are only slower.
  distant_ = ring_ != nullptr;
  if (!ring_) return pinned_.reset();
  pages_ = std::move(pages);
}

// Each loop queues a piece before it waits for the one before, so that the bus is never idle.

void Transfers::write(cl_mem to, std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  if (!useRing(bytes.size())) {
    return check(
        clEnqueueWriteBuffer(queue_, to, CL_TRUE, 0, bytes.size(), bytes.data(), 0, nullptr, nullptr),
        "clEnqueueWriteBuffer");
  }
  Copiers copiers(bytes.size(), [&](size_t offset, size_t size) {
    std::memcpy(ring_ + inRing(offset), &bytes[offset], size);
  });
  copiers.openBefore(kSlots);
  Event last;
  for (size_t piece = 0; piece < copiers.pieces(); ++piece) {
    copiers.await(piece);
    await(std::exchange(last, startPiece("clEnqueueWriteBuffer", clEnqueueWriteBuffer, queue_, to, ring_,
                                         piece, copiers.sizeOf(piece))));
    copiers.openBefore(piece + kSlots);
  }
  await(last);
}

void Transfers::read(cl_mem from, std::span<std::byte> bytes) {
  if (bytes.empty()) return;
  if (!useRing(bytes.size())) {
    return check(
        clEnqueueReadBuffer(queue_, from, CL_TRUE, 0, bytes.size(), bytes.data(), 0, nullptr, nullptr),
        "clEnqueueReadBuffer");
  }
  Copiers copiers(bytes.size(), [&](size_t offset, size_t size) {
    // Threads that meet in a new huge page would each clear one. So one thread touches it beforehand, in a
    // grain that cannot be opened until this one is done.
    if (const size_t ahead = offset + (kSlots + 1) * kPieceBytes;
        offset % kHugePageBytes == 0 && ahead < bytes.size())
      bytes[ahead] = {};
    std::memcpy(&bytes[offset], ring_ + inRing(offset), size);
  });
  Event last;
  for (size_t piece = 0; piece < copiers.pieces(); ++piece) {
    if (piece >= kSlots) copiers.await(piece - kSlots);
    await(std::exchange(last, startPiece("clEnqueueReadBuffer", clEnqueueReadBuffer, queue_, from, ring_,
                                         piece, copiers.sizeOf(piece))));
    copiers.openBefore(piece);
  }
  await(last);
  copiers.openBefore(copiers.pieces());
  for (size_t piece = 0; piece < copiers.pieces(); ++piece) copiers.await(piece);
}

}  // namespace xirrt::opencl
