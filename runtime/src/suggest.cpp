#include "xirrt/suggest.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <numeric>
#include <vector>

#include "xirrt/error.h"

namespace xirrt {
namespace {

/// Nobody types a longer name, and the distance takes quadratic time.
constexpr size_t kLongestTypo = 100;
/// Pairs of letters compared for one suggestion, which is a fraction of a second.
constexpr size_t kMostWork = 1 << 24;

bool sameLetter(unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); }

/// Counts insertions, deletions, replacements and swaps of neighbours. Case is free.
size_t editDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> older(b.size() + 1), old(b.size() + 1), row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (sameLetter(a[i - 1], b[j - 1]) ? 0 : 1)});
      const bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
      if (swapped) row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string> nearestName(std::string_view name, std::span<const std::string> candidates) {
  if (name.size() > kLongestTypo) return std::nullopt;
  std::optional<std::string> nearest;
  size_t tooFar = std::max<size_t>(name.size() + 1, 3) / 3 + 1, work = 0;
  for (const std::string& candidate : candidates) {
    const size_t longer = std::max(name.size(), candidate.size());
    if (longer - std::min(name.size(), candidate.size()) >= tooFar) continue;
    work += name.size() * candidate.size();
    if (work > kMostWork) break;
    const size_t distance = editDistance(name, candidate);
    // Names with nothing in common, such as x and y, are no typos of each other.
    if (distance >= std::min(tooFar, longer)) continue;
    nearest = candidate;
    tooFar = distance;
  }
  return nearest;
}

int findKey(std::string_view key, std::span<const std::string> names, std::string_view what) {
  size_t number = 0;
  const bool numeric =
      std::from_chars(key.data(), key.data() + key.size(), number).ptr == key.data() + key.size();
  if (numeric && number >= 1 && number <= names.size()) return static_cast<int>(number) - 1;

  const std::string_view name = key.substr(key.starts_with('%') ? 1 : 0);
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return static_cast<int>(found - names.begin());

  const std::string fault = fmt::format("there is no {} '{}'", what, key);
  if (const auto nearest = nearestName(name, names); nearest && !numeric)
    throw Error(fmt::format("{}; did you mean '{}'?", fault, *nearest));
  if (names.empty()) throw Error(fmt::format("{}; the program has none", fault));
  constexpr size_t kListed = 8;
  throw Error(fmt::format(
      "{}; the program has {}{}: {}{}", fault, names.size(), numeric ? ", numbered from 1" : "",
      fmt::join(names.first(std::min(names.size(), kListed)), ", "), names.size() > kListed ? ", ..." : ""));
}

}  // namespace xirrt
