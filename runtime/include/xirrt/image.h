// Arrays as pictures. This is the library xirrt_image, so that only those who want it need libpng.
#pragma once

#include <string>

#include "xirrt/array.h"

namespace xirrt {

/// Throws an Error unless an array of this type is a picture: grey [h w] or red, green and blue [h w 3].
void checkImageType(const std::string& path, const Type& type);

/// Writes a PNG. Black is 0; white is 1 for floats and bools, and 255 for integers. Other items are clamped,
/// and NaN is black.
void writeImage(const std::string& path, const Array& array);

}  // namespace xirrt
