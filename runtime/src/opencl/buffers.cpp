#include "buffers.h"

#include <algorithm>

#include "target_choice.h"

namespace xirrt::opencl {
namespace {

/// A smaller input is copied sooner than every kernel can be given a new buffer.
constexpr int64_t kLeastBorrowedBytes = 256 << 10;

}  // namespace

Buffers::Buffers(const Context& context, const Queue& queue, const Hardware& hardware, const Bundle& bundle,
                 const Target& target)
    : context_(context.get()),
      queue_(queue.get()),
      hardware_(hardware),
      target_(target),
      borrowed_(target.buffers.size()),
      owned_(target.buffers.size()),
      named_(target.buffers.size()) {
  for (int index = 0; index < std::ssize(target.buffers); ++index) {
    const Buffer& buffer = target.buffers[index];
    if (buffer.kind != Buffer::Kind::Alias) allocate(index, bytesOf(bundle.manifest, buffer));
    if (buffer.kind == Buffer::Kind::Constant)
      write(index, std::as_bytes(std::span(bundle.files.at(buffer.file))));
  }
}

Buffers::~Buffers() { clFinish(queue_); }

bool Buffers::fillInput(int buffer, const Array& items) {
  const std::span<std::byte> bytes = items.bytes();
  const int64_t size = target_.buffers[buffer].bytes;
  // A CPU device reads the host's memory as it stands, and no kernel writes to an input.
  const bool borrow = hardware_.cpu && size >= kLeastBorrowedBytes && size == std::ssize(bytes) &&
                      reinterpret_cast<uintptr_t>(bytes.data()) % hardware_.alignment == 0;
  const bool replace = borrow || !borrowed_[buffer].bytes().empty();
  if (replace) {
    check(clFinish(queue_), "clFinish");
    allocate(buffer, size, borrow ? bytes.data() : nullptr);
    borrowed_[buffer] = borrow ? items : Array();
  }
  if (!borrow) write(buffer, bytes);
  return replace;
}

// OpenCL refuses buffers and transfers of no bytes.

void Buffers::allocate(int buffer, int64_t bytes, void* hostItems) {
  const cl_mem_flags flags = hostItems ? CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR : CL_MEM_READ_WRITE;
  owned_[buffer] = create<Memory>("clCreateBuffer", clCreateBuffer, context_, flags,
                                  std::max<size_t>(bytes, 1), hostItems);
  named_[buffer] = owned_[buffer].get();
}

void Buffers::write(int buffer, std::span<const std::byte> bytes) const {
  if (bytes.empty()) return;
  check(clEnqueueWriteBuffer(queue_, named_[buffer], CL_TRUE, 0, bytes.size(), bytes.data(), 0, nullptr,
                             nullptr),
        "clEnqueueWriteBuffer");
}

void Buffers::read(int buffer, std::span<std::byte> bytes) const {
  if (bytes.empty()) return;
  check(clEnqueueReadBuffer(queue_, named_[buffer], CL_TRUE, 0, bytes.size(), bytes.data(), 0, nullptr,
                            nullptr),
        "clEnqueueReadBuffer");
}

void Buffers::queueCopy(int from, int to, int64_t bytes) const {
  if (bytes == 0 || named_[from] == named_[to]) return;
  check(clEnqueueCopyBuffer(queue_, named_[from], named_[to], 0, 0, bytes, 0, nullptr, nullptr),
        "clEnqueueCopyBuffer");
}

}  // namespace xirrt::opencl
