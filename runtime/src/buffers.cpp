#include "buffers.h"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "fit.h"
#include "xirrt/host_memory.h"

namespace xirrt {
namespace {

/// A smaller array is copied sooner than a buffer can be made over it.
constexpr int64_t kLeastSharedBytes = 256 << 10;

bool isOnlyHolder(const Buffers::Share& block) { return block.use_count() == 1; }
bool isHandedOver(const Block& block) { return block.host.use_count() > 1; }

}  // namespace

Buffers::Buffers(Driver& driver, const Bundle& bundle)
    : driver_(driver),
      target_(driver.target()),
      held_(target_.buffers.size()),
      named_(target_.buffers.size()),
      pools_(target_.buffers.size()) {
  for (int index = 0; index < std::ssize(target_.buffers); ++index) {
    const Buffer& buffer = target_.buffers[index];
    if (buffer.kind == Buffer::Kind::Alias || buffer.kind == Buffer::Kind::Input) continue;
    hold(index, allocate(index, bytesOf(bundle.manifest, buffer)));
    if (buffer.kind == Buffer::Kind::Constant)
      write(index, std::as_bytes(std::span(bundle.files.at(buffer.file))));
    if (buffer.kind == Buffer::Kind::Memo) write(index, std::vector<std::byte>(buffer.bytes));
  }
}

Buffers::~Buffers() {
  try {
    driver_.finish();
  } catch (const Error&) {
    // A device that has failed reads nothing more.
  }
}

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
  releaseInput(buffer);
  if (binding == Binding::Share && target_.buffers[buffer].bytes == items.type().bytes())
    if (Share block = borrow(items)) return hold(buffer, strays_.emplace_back(std::move(block)));
  makeWritable(buffer);
  write(buffer, items.bytes());
}

// OpenCL leaves two buffers over the same memory undefined. So an array that is lent twice, or an output that
// is lent back, uses the buffer that it has. Items that overlap a block in any other way are copied.
Buffers::Share Buffers::borrow(const Array& items) {
  const std::span<std::byte> bytes = items.bytes();
  const int64_t size = std::ssize(bytes);
  if (!driver_.sharesHostMemory() || size < kLeastSharedBytes ||
      reinterpret_cast<uintptr_t>(bytes.data()) % alignmentOf(items.type().scalar) != 0)
    return nullptr;
  const Block* const other = blockOver(bytes);
  if (!other) return makeBlock(size, std::make_shared<const Array>(items), true);
  const std::span<std::byte> under = other->host->bytes();
  if (under.data() != bytes.data() ||
      (other->borrowed ? std::ssize(under) != size : std::ssize(under) < size))
    return nullptr;
  // The caller may have changed an output that was handed over. Writing a buffer from the memory that it lies
  // over makes the buffer current, and copies nothing.
  if (!other->borrowed) driver_.write(*other, bytes);
  auto host = other->borrowed ? std::make_shared<const Array>(items) : other->host;
  return std::make_shared<const Block>(Block{std::move(host), other->memory, size, ++serials_, true});
}

const Block* Buffers::blockOver(std::span<const std::byte> bytes) const {
  const auto overlaps = [&](const Share& block) {
    if (!block->host) return false;
    const std::span<const std::byte> under = block->host->bytes();
    return std::less()(under.data(), bytes.data() + bytes.size()) &&
           std::less()(bytes.data(), under.data() + under.size());
  };
  for (const std::vector<Share>& pool : pools_)
    if (const auto found = std::ranges::find_if(pool, overlaps); found != pool.end()) return found->get();
  const auto found = std::ranges::find_if(strays_, overlaps);
  return found == strays_.end() ? nullptr : found->get();
}

void Buffers::releaseInput(int buffer) {
  if (named_[buffer] && named_[buffer]->borrowed) hold(buffer, nullptr);
  // The driver keeps its own memory alive for queued work, but not the host's. A carry may have taken the
  // input's array from it earlier, and still be copying that to another.
  const auto wasLent = [](const Share& block) { return block->borrowed && isOnlyHolder(block); };
  if (std::ranges::any_of(strays_, wasLent)) finish();
}

void Buffers::adoptInput(int buffer, NativeBuffer memory, Scalar scalar) {
  const int64_t bytes = target_.buffers[buffer].bytes;
  std::shared_ptr<void> adopted = driver_.adopt(memory, bytes, alignmentOf(scalar));
  releaseInput(buffer);
  // One of our own outputs must be known as shared, or the next run would write what it reads.
  for (const int output : target_.outputs)
    for (const Share& block : pools_[output])
      if (block->memory.get() == memory) return hold(buffer, block);
  hold(buffer, std::make_shared<const Block>(Block{nullptr, std::move(adopted), bytes, ++serials_, true}));
}

void Buffers::carryInput(int buffer, Share block) {
  if (block->borrowed) {
    makeWritable(buffer);
    return copyBlocks(*block, *named_[buffer], {.bytes = target_.buffers[buffer].bytes});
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

Buffers::Share Buffers::makeBlock(int64_t bytes, std::shared_ptr<const Array> host, bool borrowed) {
  if (!host && driver_.onHost()) requireHostMemory(bytes);
  Block block{std::move(host), nullptr, bytes, ++serials_, borrowed};
  block.memory = driver_.allocate(block);
  return std::make_shared<const Block>(std::move(block));
}

Buffers::Share Buffers::allocate(int buffer, int64_t bytes) {
  const bool onHost = driver_.sharesHostMemory() && bytes >= kLeastSharedBytes &&
                      std::ranges::count(target_.outputs, buffer) > 0;
  return pools_[buffer].emplace_back(
      makeBlock(bytes, onHost ? std::make_shared<const Array>(Type{Scalar::Bool, {bytes}}) : nullptr, false));
}

void Buffers::write(int buffer, std::span<const std::byte> bytes) {
  if (!bytes.empty()) driver_.write(*named_[buffer], bytes);
}

void Buffers::read(int buffer, std::span<std::byte> bytes) {
  if (bytes.empty()) return;
  driver_.read(*named_[buffer], bytes);
  dropFinished();
}

void Buffers::copyBlocks(const Block& from, const Block& to, const Copy& range) const {
  if (range.bytes > 0 && (from.memory != to.memory || range.fromOffset != range.toOffset))
    driver_.copy(from, to, range);
}

void Buffers::copyOut(int buffer, NativeBuffer to, int64_t bytes) const {
  copyBlocks(*named_[buffer], {.memory = driver_.adopt(to, bytes, std::nullopt)}, {.bytes = bytes});
}

void Buffers::finish() {
  driver_.finish();
  dropFinished();
}

void Buffers::dropFinished() { std::erase_if(strays_, isOnlyHolder); }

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

}  // namespace xirrt
