// Finding what a user means by a name, and what they may have meant by a wrong one.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace xirrt {

/// The first of the candidates nearest to `name`, if it is near enough to be a typo.
std::optional<std::string> nearestName(std::string_view name, std::span<const std::string> candidates);

/// The position, from 0, that the KEY of a `--bind` or `--output` means: a number from 1, or one of `names`,
/// with or without its `%`. `what` is "input" or "output", for the Error.
int findKey(std::string_view key, std::span<const std::string> names, std::string_view what);

}  // namespace xirrt
