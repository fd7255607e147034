// Array types and host arrays, shared by the runtime, the interpreter and the compiler.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace xirrt {

enum class Scalar : uint8_t { Bool, I32, I64, F32, F64 };

constexpr bool isFloat(Scalar s) { return s == Scalar::F32 || s == Scalar::F64; }
constexpr bool isInteger(Scalar s) { return s == Scalar::I32 || s == Scalar::I64; }
constexpr int bytesOf(Scalar s) {
  return s == Scalar::Bool ? 1 : s == Scalar::I32 || s == Scalar::F32 ? 4 : 8;
}
std::string_view nameOf(Scalar scalar);
std::optional<Scalar> scalarNamed(std::string_view name);

/// Calls `f` with a zero of the C++ type that stores `scalar`. A bool is a `uint8_t` holding 0 or 1.
template <class F>
decltype(auto) withType(Scalar scalar, F&& f) {
  switch (scalar) {
    case Scalar::Bool: return f(uint8_t{});
    case Scalar::I32: return f(int32_t{});
    case Scalar::I64: return f(int64_t{});
    case Scalar::F32: return f(float{});
    case Scalar::F64: break;
  }
  return f(double{});
}

using Shape = std::vector<int64_t>;

/// The product of the lengths, which whoever made the shape has checked for overflow.
int64_t countOf(std::span<const int64_t> shape);

struct Type {
  Scalar scalar = Scalar::F64;
  Shape shape;

  int64_t count() const { return countOf(shape); }
  int64_t bytes() const { return count() * bytesOf(scalar); }
  /// As in XIR: `f32 [2 3]`.
  std::string str() const;
  bool operator==(const Type&) const = default;
};

/// Items in row order. Copies share their storage, so only the maker of an array writes to it.
class Array {
 public:
  Array() = default;
  /// Allocates items with no particular values.
  explicit Array(Type type);
  /// Adopts storage, such as a mapped file, that holds `type.bytes()` suitably aligned bytes.
  Array(Type type, std::shared_ptr<std::byte> storage)
      : type_(std::move(type)), storage_(std::move(storage)) {}

  const Type& type() const { return type_; }
  std::span<std::byte> bytes() const { return {storage_.get(), static_cast<size_t>(type_.bytes())}; }
  template <class T>
  std::span<T> items() const {
    return {reinterpret_cast<T*>(storage_.get()), static_cast<size_t>(type_.count())};
  }
  /// The same storage under another shape with as many items.
  Array reshaped(Shape shape) const { return {Type{type_.scalar, std::move(shape)}, storage_}; }

 private:
  Type type_{Scalar::F64, {0}};
  std::shared_ptr<std::byte> storage_;
};

}  // namespace xirrt
