#include "xirrt/print.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <type_traits>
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

template <class T>
void appendItem(std::string& text, T item) {
  std::array<char, kLongestItem> digits;
  if constexpr (std::is_floating_point_v<T>) {
    text.append(digits.data(), putFloat(digits.data(), item) - digits.data());
  } else {
    text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), item).ptr - digits.data());
  }
}

int64_t columnsOf(const Shape& shape) { return shape.empty() ? 1 : shape.back(); }

/// A line for each row, unaligned.
std::string joinItems(const Array& array, char separator) {
  if (array.type().count() == 0) return "\n";
  std::string text;
  withType(array.type().scalar, [&]<class T>(T) {
    const int64_t columns = columnsOf(array.type().shape);
    int64_t column = 0;
    for (const T item : array.items<T>()) {
      appendItem(text, item);
      if (++column == columns) column = 0;
      text += column == 0 ? '\n' : separator;
    }
  });
  return text;
}

/// Calls `visit(column, item)` over the result of `joinItems` with spaces.
template <class F>
void forEachItem(std::string_view text, F visit) {
  size_t start = 0, column = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] > ' ') continue;
    visit(column, text.substr(start, i - start));
    column = text[i] == '\n' ? 0 : column + 1;
    start = i + 1;
  }
}

/// One for each plane, block of planes and so on that ends before `row`.
size_t blankLinesBefore(int64_t row, const Shape& shape) {
  size_t lines = 0;
  for (size_t axis = shape.size() - 2; row > 0 && axis > 0 && row % shape[axis] == 0; --axis, ++lines)
    row /= shape[axis];
  return lines;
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

std::string formatFloat(double value) {
  std::string text;
  appendItem(text, value);
  return text;
}

std::string formatItem(const Array& array, int64_t index) {
  std::string text;
  withType(array.type().scalar, [&]<class T>(T) { appendItem(text, array.items<T>()[index]); });
  return text;
}

std::string formatPosition(const Shape& shape, int64_t index) {
  Shape position(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) position[axis] = index % shape[axis] + 1;
  return fmt::format("[{}]", fmt::join(position, " "));
}

std::string formatArray(const Array& array) {
  const Shape& shape = array.type().shape;
  std::string items = joinItems(array, ' ');
  if (shape.size() < 2 || array.type().count() == 0) return items;

  std::vector<size_t> widths(shape.back());
  forEachItem(items, [&](size_t column, std::string_view item) {
    widths[column] = std::max(widths[column], item.size());
  });
  std::string text;
  text.reserve(items.size() + items.size() / 4);
  int64_t row = 0;
  forEachItem(items, [&](size_t column, std::string_view item) {
    if (column == 0) text.append(blankLinesBefore(row++, shape), '\n');
    text.append(widths[column] - item.size(), ' ').append(item) += column + 1 == widths.size() ? '\n' : ' ';
  });
  return text;
}

std::string formatCsv(const Array& array) { return joinItems(array, ','); }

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

std::string printable(std::string_view text) {
  std::string shown;
  for (size_t i = 0; i < text.size(); ++i) {
    auto code = static_cast<unsigned char>(text[i]);
    // UTF-8 spells the second range of controls, U+0080 to U+009F, with two bytes.
    const bool upper = code == 0xc2 && i + 1 < text.size() && (text[i + 1] & 0xe0) == 0x80;
    if (upper) code = static_cast<unsigned char>(text[++i]);
    if (upper || code == 0x7f || (code < ' ' && code != '\n' && code != '\t')) {
      shown += fmt::format("\\x{:02x}", code);
    } else {
      shown += text[i];
    }
  }
  return shown;
}

}  // namespace xirrt
