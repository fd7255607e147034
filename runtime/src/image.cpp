#include "xirrt/image.h"

#include <fmt/format.h>
#include <png.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "xirrt/error.h"
#include "xirrt/file.h"

namespace xirrt {
namespace {

std::vector<png_byte> levelsOf(const Array& array) {
  constexpr double kWhite = 255;
  const double scale = isInteger(array.type().scalar) ? 1 : kWhite;
  std::vector<png_byte> levels(array.type().count());
  withType(array.type().scalar, [&]<class T>(T) {
    std::ranges::transform(array.items<T>(), levels.begin(), [&](T item) {
      return static_cast<png_byte>(item > 0 ? std::round(std::min(static_cast<double>(item) * scale, kWhite))
                                            : 0);
    });
  });
  return levels;
}

}  // namespace

void checkImageType(const std::string& path, const Type& type) {
  const Shape& shape = type.shape;
  const bool shaped = shape.size() == 2 || (shape.size() == 3 && shape[2] == 3);
  if (shaped && type.count() > 0 && shape[0] <= PNG_USER_HEIGHT_MAX && shape[1] <= PNG_USER_WIDTH_MAX) return;
  throw Error(fmt::format("{}: a picture is [h w] or [h w 3], with sides from 1 to {}, but the output is {}",
                          path, PNG_USER_WIDTH_MAX, type.str()));
}

void writeImage(const std::string& path, const Array& array) {
  checkImageType(path, array.type());
  const Shape& shape = array.type().shape;
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(shape[1]),
                  .height = static_cast<png_uint_32>(shape[0]),
                  .format = shape.size() == 2 ? png_uint_32{PNG_FORMAT_GRAY} : PNG_FORMAT_RGB};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string file(size, '\0');
  if (png_image_write_to_memory(&image, file.data(), &size, 0, levelsOf(array).data(), 0, nullptr) == 0)
    throw Error(fmt::format("cannot write {}: {}", path, image.message));
  writeFile(path, std::string_view(file).substr(0, size));
}

}  // namespace xirrt
