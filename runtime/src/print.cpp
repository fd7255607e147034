#include "xirrt/print.h"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <type_traits>
#include <utility>
#include <vector>

namespace xirrt {
namespace {

/// The least subnormal takes a sign, a zero, a point and 324 places.
constexpr size_t kLongestItem = 336;

char* put(char* out, std::string_view text) { return std::ranges::copy(text, out).out; }

char* putFloat(char* out, double value) {
  char* const limit = out + kLongestItem;
  if (std::isnan(value)) return put(out, "nan");
  if (std::isinf(value)) return put(out, value < 0 ? "-inf" : "inf");
  if (std::abs(value) < 0x1p53) {
    char* end = std::to_chars(out, limit, value, std::chars_format::fixed).ptr;
    return value == std::trunc(value) ? put(end, ".0") : end;
  }
  // The fixed format would go on with the exact digits, where the shortest ones need zeros.
  char* end = std::to_chars(out, limit, value, std::chars_format::scientific).ptr;
  char* mark = std::find(out, end, 'e');
  int exponent = 0;
  std::from_chars(mark + 2, end, exponent);
  end = out + (value < 0 ? 1 : 0) + exponent + 1;
  std::fill(std::remove(out, mark, '.'), end, '0');
  return put(end, ".0");
}

/// Needs room for `kLongestItem`.
template <class T>
char* putItem(char* out, T item) {
  if constexpr (std::is_floating_point_v<T>) {
    return putFloat(out, item);
  } else {
    return fmt::format_to(out, FMT_COMPILE("{}"), item);
  }
}

template <class T>
std::string textOf(T item) {
  std::array<char, kLongestItem> text;
  return {text.data(), putItem(text.data(), item)};
}

/// Gathers items into pieces for a Sink.
class Writer {
 public:
  explicit Writer(const Sink& sink) : sink_(sink) {}

  /// Right-aligns `item` within `width`, if that is wider, and ends it with `end`.
  template <class T>
  void item(T item, int width, char end) {
    char* const start = room();
    char* after = putItem(start, item);
    if (const ptrdiff_t padding = width - (after - start); padding > 0) {
      std::copy_backward(start, after, after + padding);
      after += padding;
      std::fill_n(start, padding, ' ');
    }
    *after = end;
    size_ = after + 1 - text_.data();
  }
  void endLine() {
    *room() = '\n';
    ++size_;
  }
  void flush() { sink_({text_.data(), std::exchange(size_, 0)}); }

 private:
  static constexpr size_t kPiece = 1 << 16;

  char* room() {
    if (size_ >= kPiece) flush();
    return &text_[size_];
  }

  const Sink& sink_;
  std::array<char, kPiece + kLongestItem + 1> text_;
  size_t size_ = 0;
};

template <class T>
size_t widthOf(T item) {
  if constexpr (std::is_floating_point_v<T>) {
    std::array<char, kLongestItem> text;
    return putFloat(text.data(), item) - text.data();
  } else {
    return fmt::format_int(item).size();
  }
}

/// Of the widest item in each column.
template <class T>
std::vector<uint16_t> widthsOf(std::span<const T> items, size_t columns) {
  std::vector<uint16_t> widths(columns);
  for (size_t row = 0; row < items.size(); row += columns)
    for (size_t i = 0; i < columns; ++i) widths[i] = std::max(widths[i], uint16_t(widthOf(items[row + i])));
  return widths;
}

/// One for each plane, block of planes and so on that ends before `row`.
size_t blankLinesBefore(int64_t row, const Shape& shape) {
  size_t lines = 0;
  for (size_t axis = shape.size() - 2; row > 0 && axis > 0 && row % shape[axis] == 0; --axis, ++lines)
    row /= shape[axis];
  return lines;
}

/// A line for each row. With spaces between items, the columns of a matrix are aligned and its planes set
/// apart.
void printRows(const Array& array, char separator, const Sink& sink) {
  if (array.type().count() == 0) return sink("\n");
  const Shape& shape = array.type().shape;
  const size_t columns = shape.empty() ? 1 : shape.back();
  const bool laidOut = separator == ' ' && shape.size() >= 2;
  Writer writer(sink);
  withType(array.type().scalar, [&]<class T>(T) {
    const std::span<const T> items = array.items<T>();
    const std::vector<uint16_t> widths = laidOut ? widthsOf(items, columns) : std::vector<uint16_t>();
    for (size_t row = 0; row * columns < items.size(); ++row) {
      for (size_t blank = laidOut ? blankLinesBefore(int64_t(row), shape) : 0; blank > 0; --blank)
        writer.endLine();
      for (size_t i = 0; i < columns; ++i)
        writer.item(items[row * columns + i], laidOut ? widths[i] : 0, i + 1 < columns ? separator : '\n');
    }
  });
  writer.flush();
}

Array firstCorner(const Array& array, const Shape& lengths) {
  Array corner(Type{array.type().scalar, lengths});
  const int64_t size = bytesOf(array.type().scalar);
  for (int64_t i = 0; i < corner.type().count(); ++i) {
    int64_t source = 0, stride = 1, rest = i;
    for (size_t axis = lengths.size(); axis-- > 0;) {
      source += rest % lengths[axis] * stride;
      rest /= lengths[axis];
      stride *= array.type().shape[axis];
    }
    std::memcpy(&corner.bytes()[i * size], &array.bytes()[source * size], size);
  }
  return corner;
}

}  // namespace

std::string formatFloat(double value) { return textOf(value); }

std::string formatItem(const Array& array, int64_t index) {
  return withType(array.type().scalar, [&]<class T>(T) { return textOf(array.items<T>()[index]); });
}

std::string formatPosition(const Shape& shape, int64_t index) {
  Shape position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) position[axis] = index % shape[axis] + 1;
  return fmt::format("[{}]", fmt::join(position, " "));
}

void printArray(const Array& array, const Sink& sink) { printRows(array, ' ', sink); }
void printCsv(const Array& array, const Sink& sink) { printRows(array, ',', sink); }

std::string formatArray(const Array& array) {
  std::string text;
  printArray(array, [&](std::string_view piece) { text += piece; });
  return text;
}

std::string formatAbridged(const Array& array) {
  constexpr int64_t kHuge = 10'000, kShown = 6;
  if (array.type().count() <= kHuge) return formatArray(array);
  Shape lengths = array.type().shape;
  for (size_t axis = 0; axis < lengths.size(); ++axis)
    lengths[axis] = axis + 2 < lengths.size() ? 1 : std::min(lengths[axis], kShown);
  return fmt::format("{}... the first [{}] of {}; a pipe or a file gets it all\n",
                     formatArray(firstCorner(array, lengths)), fmt::join(lengths, " "), array.type().str());
}

std::string formatBytes(int64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  double amount = static_cast<double>(bytes) / 1000;
  const char* prefix = "kMGTPE";
  for (; amount >= 1000; ++prefix) amount /= 1000;
  return fmt::format("{:.1f} {}B", amount, *prefix);
}

}  // namespace xirrt
