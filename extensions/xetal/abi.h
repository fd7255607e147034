// Version 1 of the ABI between X_eTaL's host and its native extensions, as docs/abi-v1.md of the repository
// softwarewrighter/X_eTaL-extensions lays it out. Reserved members are zero.
#pragma once

#include <cstddef>
#include <cstdint>

namespace xir::abi {

/// Null when it is empty.
struct Slice {
  const void* data = nullptr;
  size_t size = 0;
};

enum class Tag : uint32_t { Bool = 1, Int = 2, Float = 3, Text = 4, Array = 6 };
enum class Item : uint32_t { Bool = 1, Int = 2, Float = 4, Char = 5 };
enum class Code : uint32_t { Ok, InvalidArgument, Failure, Panic };

inline constexpr size_t kMostAxes = 9;
inline constexpr int64_t kMostItems = 64 << 20;

struct ArrayView {
  Item item = Item::Float;
  uint32_t rank = 0;
  const size_t* shape = nullptr;
  Slice bytes;
};

struct Value {
  Tag tag = Tag::Int;
  uint32_t reserved = 0;
  union Payload {
    Slice text{};
    uint8_t truth;
    int64_t whole;
    double real;
    const ArrayView* array;
  } payload;
};

struct Fault {
  Code code = Code::Ok;
  uint32_t reserved = 0;
  Slice message;
};

/// The result and the fault may point to storage that lasts until the thread's next call.
using Invoke = Code (*)(const Value* arguments, size_t count, Value* result, Fault* fault);

struct Function {
  Slice name;
  uint32_t arity = 0;
  uint32_t reserved = 0;
  Slice signature, summary;
  Invoke invoke = nullptr;
};

struct Extension {
  uint32_t size = sizeof(Extension);
  uint32_t abiVersion = 1;
  Slice name, version;
  const Function* functions = nullptr;
  size_t functionCount = 0;
  uint64_t reserved = 0;
};

}  // namespace xir::abi
