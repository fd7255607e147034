// Random choices that are the same with every standard library, which its distributions do not promise.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <random>

namespace xir::property {

class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  uint64_t bits() { return engine_(); }
  int64_t below(int64_t end) { return static_cast<int64_t>(bits() % end); }
  int64_t between(int64_t least, int64_t greatest) { return least + below(greatest - least + 1); }
  bool percent(int64_t chance) { return below(100) < chance; }
  /// In [-1, 1).
  double signedUnit() { return static_cast<double>(bits() >> 11) * 0x1p-52 - 1; }

  template <class Range>
  auto among(const Range& choices) {
    return *std::next(std::begin(choices), below(std::ssize(choices)));
  }
  template <class T>
  T among(std::initializer_list<T> choices) {
    return among<std::initializer_list<T>>(choices);
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace xir::property
