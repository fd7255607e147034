#include "xirrt/convert.h"

#include <fmt/format.h>

#include <algorithm>

#include "exact.h"
#include "xirrt/error.h"
#include "xirrt/print.h"

namespace xirrt {

std::string misfit(const Type& to, int64_t index, std::string_view value) {
  const std::string place = to.shape.empty() ? "its value" : "item " + formatPosition(to.shape, index);
  return fmt::format("{}, {}, does not fit {}", place, value, nameOf(to.scalar));
}

Array convertItems(const Array& array, Scalar to, std::string_view context) {
  const Type& type = array.type();
  if (type.scalar == to) return array;
  Array result(Type{to, type.shape});
  withType(type.scalar, [&]<class From>(From) {
    withType(to, [&]<class To>(To) {
      const std::span<const From> items = array.items<From>();
      const std::span<To> converted = result.items<To>();
      for (size_t i = 0; i < items.size(); ++i) {
        if (convertItem(items[i], converted[i])) continue;
        throw Error(fmt::format("{}: {}", context,
                                misfit(result.type(), static_cast<int64_t>(i), fmt::to_string(items[i]))));
      }
    });
  });
  return result;
}

Array copyOf(const Array& array) {
  Array copy(array.type());
  std::ranges::copy(array.bytes(), copy.bytes().begin());
  return copy;
}

}  // namespace xirrt
