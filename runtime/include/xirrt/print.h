// Arrays as text, in the layout that the language defines.
#pragma once

#include <string>
#include <string_view>

#include "xirrt/array.h"
#include "xirrt/file.h"

namespace xirrt {

/// The shortest digits that read back as the same f64, with a point and never an exponent.
std::string formatFloat(double value);

/// The item at `index` in row order, from 0.
std::string formatItem(const Array& array, int64_t index);

/// The position of that item, from 1 on each axis: `[2 3]`.
std::string formatPosition(const Shape& shape, int64_t index);

/// Ends with a newline. The text is never held whole.
void printArray(const Array& array, const Sink& sink);
std::string formatArray(const Array& array);

/// A line for each row, with commas between its items.
void printCsv(const Array& array, const Sink& sink);

/// As `formatArray`, but of a huge array only its first corner, with a line that says so.
std::string formatAbridged(const Array& array);

/// Roughly, in decimal units: `12 B`, `3.5 MB`.
std::string formatBytes(int64_t bytes);

}  // namespace xirrt
