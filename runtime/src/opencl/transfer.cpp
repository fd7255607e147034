#include "transfer.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <future>
#include <thread>

namespace xirrt::opencl {
namespace {

constexpr size_t kPieceBytes = 4 << 20;
constexpr size_t kLeastStagedBytes = 4 * kPieceBytes;
constexpr size_t kMostLanes = 8;

void writeNow(cl_command_queue queue, cl_mem to, size_t offset, size_t size, const std::byte* items) {
  check(clEnqueueWriteBuffer(queue, to, CL_TRUE, offset, size, items, 0, nullptr, nullptr),
        "clEnqueueWriteBuffer");
}

void readNow(cl_command_queue queue, cl_mem from, size_t offset, size_t size, std::byte* items) {
  check(clEnqueueReadBuffer(queue, from, CL_TRUE, offset, size, items, 0, nullptr, nullptr),
        "clEnqueueReadBuffer");
}

}  // namespace

Transfers::Transfers(cl_context context, cl_command_queue queue, const Hardware& hardware)
    : context_(context), queue_(queue), hardware_(hardware) {}

Transfers::~Transfers() {
  for (const Lane& lane : lanes_) {
    clEnqueueUnmapMemObject(lane.queue.get(), lane.pinned.get(), lane.items, 0, nullptr, nullptr);
    clFinish(lane.queue.get());
  }
}

// OpenCL 1.2 leaves undefined what several queues do to one buffer at once. NVIDIA's driver keeps one copy of
// it, so that pieces which do not overlap cannot disturb each other.
bool Transfers::staged(size_t bytes) const {
  return hardware_.computeCapability != 0 && bytes >= kLeastStagedBytes;
}

void Transfers::write(cl_mem to, std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  if (!staged(bytes.size())) return writeNow(queue_, to, 0, bytes.size(), bytes.data());
  inPieces(bytes.size(), [&](cl_command_queue queue, std::byte* pinned, size_t offset, size_t size) {
    std::memcpy(pinned, bytes.data() + offset, size);
    writeNow(queue, to, offset, size, pinned);
  });
}

void Transfers::read(cl_mem from, std::span<std::byte> bytes) {
  if (bytes.empty()) return;
  if (!staged(bytes.size())) return readNow(queue_, from, 0, bytes.size(), bytes.data());
  inPieces(bytes.size(), [&](cl_command_queue queue, std::byte* pinned, size_t offset, size_t size) {
    readNow(queue, from, offset, size, pinned);
    std::memcpy(bytes.data() + offset, pinned, size);
  });
}

void Transfers::inPieces(size_t bytes, const Move& move) {
  check(clFinish(queue_), "clFinish");
  const size_t threads =
      std::clamp<size_t>(std::thread::hardware_concurrency(), 1, std::min(kMostLanes, bytes / kPieceBytes));
  while (lanes_.size() < threads) {
    Lane lane{create<Queue>("clCreateCommandQueue", clCreateCommandQueue, context_, hardware_.id, 0),
              create<Memory>("clCreateBuffer", clCreateBuffer, context_, CL_MEM_ALLOC_HOST_PTR, kPieceBytes,
                             nullptr)};
    cl_int code = CL_SUCCESS;
    lane.items = static_cast<std::byte*>(clEnqueueMapBuffer(lane.queue.get(), lane.pinned.get(), CL_TRUE,
                                                            CL_MAP_READ | CL_MAP_WRITE, 0, kPieceBytes, 0,
                                                            nullptr, nullptr, &code));
    check(code, "clEnqueueMapBuffer");
    lanes_.push_back(std::move(lane));
  }
  std::atomic<size_t> next = 0;
  const auto work = [&](size_t lane) {
    for (size_t offset; (offset = next.fetch_add(kPieceBytes)) < bytes;)
      move(lanes_[lane].queue.get(), lanes_[lane].items, offset, std::min(kPieceBytes, bytes - offset));
  };
  std::vector<std::future<void>> others;
  for (size_t lane = 1; lane < threads; ++lane) others.push_back(std::async(std::launch::async, work, lane));
  work(0);
  for (std::future<void>& other : others) other.get();
}

}  // namespace xirrt::opencl
