#include "failure.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "xirrt/error.h"

namespace xirrt {
namespace {

/// Well above the language's nesting of regions.
constexpr int64_t kMaxRegionsInKey = 64;

[[noreturn]] void failUnknown() {
  throw Error("the device reported a failed check that the bundle does not describe");
}

}  // namespace

OpenLoop::OpenLoop(const Loop& loop, std::vector<int64_t> counts)
    : path_(loop.path), counts_(std::move(counts)) {
  for (const int64_t count : counts_) trips_ = std::max(trips_, count);
  skipFinished();
}

void OpenLoop::advance() {
  ++trip_;
  skipFinished();
}

void OpenLoop::skipFinished() {
  while (item_ < std::ssize(counts_) && counts_[item_] <= trip_) ++item_;
}

std::vector<uint64_t> OpenLoop::leastKey(std::span<const OpenLoop> nest) {
  const std::span<const Level> path = nest.back().path_;
  std::vector<uint64_t> key(2 * path.size());
  int64_t item = nest.back().item_;
  for (size_t depth = path.size(); depth-- > 0; item /= path[depth].items) {
    key[2 * depth] = path[depth].site;
    key[2 * depth + 1] = item % path[depth].items;
  }
  // A loop that has been moved out of another stands for its first trip.
  for (const OpenLoop& open : nest) {
    if (const size_t depth = open.path_.size() - 1; depth < path.size()) key[2 * depth + 1] = open.trip_;
  }
  return key;
}

Status::Status(std::span<const Site> sites) : sites_(sites), words_(bytesFor(sites) / sizeof(uint32_t)) {
  reset();
}

int64_t Status::bytesFor(std::span<const Site> sites) {
  int64_t numbers = 0;
  for (const Site& site : sites) numbers = std::max<int64_t>(numbers, site.numbers);
  numbers += 1 + 2 * std::min(std::ranges::count(sites, Site::Kind::Region, &Site::kind), kMaxRegionsInKey);
  return static_cast<int64_t>((kKey + 2 * numbers) * sizeof(uint32_t));
}

bool Status::couldLower(std::span<const uint64_t> keyPrefix) const {
  for (size_t i = 0; i < 2 * keyPrefix.size(); ++i) {
    const auto word = static_cast<uint32_t>(keyPrefix[i / 2] >> (i % 2 == 0 ? 32 : 0));
    if (i == words_[kKnown]) return word < words_[kLeast];
    if (word != words_[kKey + i]) return word < words_[kKey + i];
  }
  return true;
}

std::optional<std::string> Status::learn() {
  append(std::exchange(words_[kLeast], kNone));
  if (words_[kKnown] % 2 != 0) return std::nullopt;
  const size_t known = words_[kKnown] / 2;
  for (size_t at = 0; at <= known; at += 2) {
    if (at == known) {
      append(0);  // A site comes next, and its high word needs no run.
      break;
    }
    if (number(at) >= sites_.size()) failUnknown();
    const Site& site = sites_[number(at)];
    if (site.kind == Site::Kind::Region) continue;
    if (known < at + 1 + site.numbers) break;
    if (!site.afterValue) return site.message;
    return fmt::format("{}{}{}", site.message, static_cast<int64_t>(number(known - 1)), *site.afterValue);
  }
  return std::nullopt;
}

void Status::reset() {
  words_[kLeast] = kNone;
  words_[kKnown] = 0;
  append(0);
}

void Status::append(uint32_t word) {
  if (kKey + words_[kKnown] == words_.size()) failUnknown();
  words_[kKey + words_[kKnown]++] = word;
}

uint64_t Status::number(size_t index) const {
  return uint64_t{words_[kKey + 2 * index]} << 32 | words_[kKey + 2 * index + 1];
}

}  // namespace xirrt
