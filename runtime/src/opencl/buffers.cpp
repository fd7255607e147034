#include "buffers.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "target_choice.h"

namespace xirrt::opencl {
namespace {

/// A smaller array is copied sooner than a buffer can be made over it.
constexpr int64_t kLeastSharedBytes = 256 << 10;

/// Copying this much aside costs less than waiting for its upload.
constexpr size_t kMostStagedBytes = 32 << 10;
constexpr size_t kMostStagedWrites = 4096;

bool isOnlyHolder(const Buffers::Share& block) { return block.use_count() == 1; }
bool isHandedOver(const Block& block) { return block.host.use_count() > 1; }

}  // namespace

Buffers::Buffers(cl_context context, cl_command_queue queue, const Hardware& hardware, const Bundle& bundle,
                 const Target& target)
    : context_(context),
      queue_(queue),
      hardware_(hardware),
      target_(target),
      transfers_(context_, queue_, hardware.distant),
      held_(target.buffers.size()),
      named_(target.buffers.size()),
      pools_(target.buffers.size()) {
  for (int index = 0; index < std::ssize(target.buffers); ++index) {
    const Buffer& buffer = target.buffers[index];
    if (buffer.kind == Buffer::Kind::Alias || buffer.kind == Buffer::Kind::Input) continue;
    hold(index, allocate(index, bytesOf(bundle.manifest, buffer)));
    if (buffer.kind == Buffer::Kind::Constant)
      transfers_.write(named_[index]->memory.get(), std::as_bytes(std::span(bundle.files.at(buffer.file))));
  }
}

Buffers::~Buffers() { clFinish(queue_); }

void Buffers::hold(int buffer, Share block) {
  named_[buffer] = block.get();
  held_[buffer] = std::move(block);
}

void Buffers::makeWritable(int buffer, std::optional<int> dead) {
  const Block* const spared = dead ? named_[*dead] : nullptr;
  hold(buffer, nullptr);
  std::vector<Share>& pool = pools_[buffer];
  for (const Share& block : pool)
    if (block.use_count() == (block.get() == spared ? 2 : 1) && !isHandedOver(*block))
      return hold(buffer, block);
  // A caller who keeps one result while asking for the next needs two blocks. Any more are the caller's to
  // keep.
  if (const auto kept = std::ranges::find_if(pool, isOnlyHolder); pool.size() > 1 && kept != pool.end()) {
    strays_.push_back(std::move(*kept));
    pool.erase(kept);
  }
  hold(buffer, allocate(buffer, target_.buffers[buffer].bytes));
}

void Buffers::fillInput(int buffer, const Array& items, Binding binding) {
  const std::span<std::byte> bytes = items.bytes();
  const int64_t size = target_.buffers[buffer].bytes;
  const auto address = reinterpret_cast<uintptr_t>(bytes.data());
  // A CPU device reads the host's memory as it stands, and no kernel writes to an input.
  if (binding == Binding::Share && hardware_.cpu && size >= kLeastSharedBytes && size == std::ssize(bytes) &&
      address % target_.alignment == 0 && address % bytesOf(items.type().scalar) == 0) {
    releaseInput(buffer);
    return hold(buffer, strays_.emplace_back(makeBlock(size, std::make_shared<const Array>(items), true)));
  }
  makeWritable(buffer);
  write(buffer, bytes);
}

void Buffers::releaseInput(int buffer) {
  if (!named_[buffer] || !named_[buffer]->borrowed) return;
  hold(buffer, nullptr);
  finish();
}

void Buffers::adoptInput(int buffer, cl_mem memory) {
  const int64_t bytes = target_.buffers[buffer].bytes;
  checkForeign(memory, bytes);
  // One of our own outputs must be known as shared, or the next run would write what it reads.
  for (const int output : target_.outputs)
    for (const Share& block : pools_[output])
      if (block->memory.get() == memory) return hold(buffer, block);
  check(clRetainMemObject(memory), "clRetainMemObject");
  hold(buffer, std::make_shared<const Block>(Block{nullptr, Memory(memory), bytes, ++serials_, true}));
}

void Buffers::carryInput(int buffer, Share block) {
  if (block->borrowed) {
    makeWritable(buffer);
    return queueCopy(block->memory.get(), named_[buffer]->memory.get(), target_.buffers[buffer].bytes);
  }
  std::ranges::move(pools_[buffer], std::back_inserter(strays_));
  pools_[buffer].clear();
  hold(buffer, std::move(block));
}

std::optional<Array> Buffers::handOver(int buffer, const Type& type) {
  const Block& block = *named_[buffer];
  if (target_.buffers[buffer].kind != Buffer::Kind::Scratch || !block.host || isHandedOver(block) ||
      block.bytes > 2 * type.bytes())
    return std::nullopt;
  // Reading a buffer into the memory that it lies over makes that current, and copies nothing.
  const std::span<std::byte> bytes = block.host->bytes();
  read(buffer, bytes.first(type.bytes()));
  return Array(type, {block.host, bytes.data()});
}

// OpenCL refuses buffers and transfers of no bytes.

Buffers::Share Buffers::makeBlock(int64_t bytes, std::shared_ptr<const Array> host, bool borrowed) {
  const cl_mem_flags flags =
      (borrowed ? CL_MEM_READ_ONLY : CL_MEM_READ_WRITE) | (host ? CL_MEM_USE_HOST_PTR : 0);
  auto memory = create<Memory>("clCreateBuffer", clCreateBuffer, context_, flags, std::max<size_t>(bytes, 1),
                               host ? host->bytes().data() : nullptr);
  return std::make_shared<const Block>(
      Block{std::move(host), std::move(memory), bytes, ++serials_, borrowed});
}

Buffers::Share Buffers::allocate(int buffer, int64_t bytes) {
  const bool onHost =
      hardware_.cpu && bytes >= kLeastSharedBytes && std::ranges::count(target_.outputs, buffer) > 0;
  return pools_[buffer].emplace_back(
      makeBlock(bytes, onHost ? std::make_shared<const Array>(Type{Scalar::Bool, {bytes}}) : nullptr, false));
}

void Buffers::write(int buffer, std::span<const std::byte> bytes) {
  cl_mem memory = named_[buffer]->memory.get();
  if (bytes.empty() || bytes.size() > kMostStagedBytes) return transfers_.write(memory, bytes);
  if (staged_.size() == kMostStagedWrites) finish();
  const std::vector<std::byte>& copy = staged_.emplace_back(bytes.begin(), bytes.end());
  check(clEnqueueWriteBuffer(queue_, memory, CL_FALSE, 0, copy.size(), copy.data(), 0, nullptr, nullptr),
        "clEnqueueWriteBuffer");
}

void Buffers::read(int buffer, std::span<std::byte> bytes) {
  refuseForkedChild();
  if (bytes.empty()) return;
  transfers_.read(named_[buffer]->memory.get(), bytes);
  dropFinished();
}

void Buffers::queueCopy(cl_mem from, cl_mem to, int64_t bytes) const {
  if (bytes == 0 || from == to) return;
  check(clEnqueueCopyBuffer(queue_, from, to, 0, 0, bytes, 0, nullptr, nullptr), "clEnqueueCopyBuffer");
}

void Buffers::finish() {
  check(clFinish(queue_), "clFinish");
  dropFinished();
}

void Buffers::dropFinished() {
  staged_.clear();
  std::erase_if(strays_, isOnlyHolder);
}

void Buffers::checkForeign(cl_mem memory, int64_t bytes) const {
  const auto ask = [&]<class T>(T, cl_mem_info question) {
    return query<T>("clGetMemObjectInfo", clGetMemObjectInfo, memory, question);
  };
  if (ask(cl_context{}, CL_MEM_CONTEXT) != context_) throw Error("the buffer belongs to another context");
  if (const size_t size = ask(size_t{}, CL_MEM_SIZE); std::cmp_less(size, bytes))
    throw Error(fmt::format("the buffer has {} bytes, but the items take {}", size, bytes));
}

int64_t Buffers::bytesHeld() const {
  std::set<const Block*> blocks;
  int64_t bytes = 0;
  const auto count = [&](const Share& block) {
    if (block && blocks.insert(block.get()).second) bytes += block->bytes;
  };
  std::ranges::for_each(held_, count);
  for (const std::vector<Share>& pool : pools_) std::ranges::for_each(pool, count);
  return bytes;
}

}  // namespace xirrt::opencl
