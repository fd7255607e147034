#include "agreement.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "xirrt/print.h"

namespace xirrt {
namespace {

/// Near ties may decide one item in this many.
constexpr int64_t kItemsPerTie = 10'000;

/// Of the finite items. `hypot` keeps the squares from overflowing.
double rootMeanSquare(const Array& array) {
  return withType(array.type().scalar, [&]<class T>(T) {
    const double share = 1 / std::sqrt(static_cast<double>(array.type().count()));
    double root = 0;
    for (const T item : array.items<T>())
      if (std::isfinite(item)) root = std::hypot(root, share * static_cast<double>(item));
    return root;
  });
}

}  // namespace

Agreement::Agreement(Session& reference, std::optional<double> tolerance) {
  const Manifest& manifest = reference.manifest();
  const bool takesF32 = std::ranges::count(manifest.inputs, Scalar::F32, &Port::deviceScalar) > 0;
  for (const Port& port : manifest.outputs) {
    const Array items = reference.output(static_cast<int>(outputs_.size()));
    const double usual = port.deviceScalar == Scalar::F64 && !takesF32 ? 1e-12 : 1e-5;
    outputs_.push_back({port.name, items, tolerance.value_or(usual), rootMeanSquare(items)});
  }
}

std::optional<std::string> Agreement::faultIn(Session& session) const {
  for (int i = 0; i < std::ssize(outputs_); ++i) {
    const Array got = session.output(i);
    for (const int64_t item : outputs_[i].differences(got, 1)) return outputs_[i].describe(got, item);
  }
  return std::nullopt;
}

std::optional<std::string> Agreement::excuseTiesIn(Session& session) {
  for (int i = 0; i < std::ssize(outputs_); ++i) {
    const Array got = session.output(i);
    const auto most = static_cast<size_t>(got.type().count() / kItemsPerTie);
    std::vector<int64_t> differences = outputs_[i].differences(got, most + 1);
    if (differences.size() > most) return outputs_[i].describe(got, differences[0]);
    outputs_[i].excused = std::move(differences);
  }
  return std::nullopt;
}

std::vector<int64_t> Agreement::Output::differences(const Array& got, size_t most) const {
  std::vector<int64_t> found;
  withType(items.type().scalar, [&]<class T>(T) {
    const auto agree = [&](T ours, T wanted) {
      if (ours == wanted || !std::is_floating_point_v<T>) return ours == wanted;
      if (!std::isfinite(wanted)) return std::isnan(wanted) && std::isnan(ours);
      const auto centre = static_cast<double>(wanted);
      return std::abs(static_cast<double>(ours) - centre) <= tolerance * std::max(std::abs(centre), rms);
    };
    const std::span<const T> ours = got.items<T>(), wanted = items.items<T>();
    for (int64_t i = 0; i < std::ssize(wanted) && found.size() < most; ++i)
      if (!agree(ours[i], wanted[i]) && !std::ranges::binary_search(excused, i)) found.push_back(i);
  });
  return found;
}

std::string Agreement::Output::describe(const Array& got, int64_t item) const {
  return fmt::format("item {} of %{} is {}, where the portable target gives {}",
                     formatPosition(items.type().shape, item), name, formatItem(got, item),
                     formatItem(items, item));
}

}  // namespace xirrt
