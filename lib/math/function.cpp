#include "xir/math/function.h"

#include <cmath>

#include "xir/math/elementary.h"

// On the first x86-64 processors `fma` is a call to the C library, with the same bits and many times slower.
#ifdef __x86_64__
#define XIR_WITH_FMA __attribute__((flatten, target_clones("fma", "default")))
#else
#define XIR_WITH_FMA
#endif

namespace xir::math {
namespace {

template <class T>
struct Host {
  using Item = T;
  using Real = T;
  using Word = typename Constants<T>::Word;
  using Truth = bool;

  static T fma(T a, T b, T c) { return std::fma(a, b, c); }
  static T abs(T x) { return std::abs(x); }
  static T floor(T x) { return std::floor(x); }
  static T select(bool truth, T a, T b) { return truth ? a : b; }
  static Word selectWord(bool truth, Word a, Word b) { return truth ? a : b; }
  static Word bitsOf(T x) { return std::bit_cast<Word>(x); }
  static T fromBits(Word bits) { return std::bit_cast<T>(bits); }
  static Word mulHigh(Word a, Word b) {
    return Word(static_cast<unsigned __int128>(a) * b >> 8 * sizeof(Word));
  }
  static T rarely(bool truth, auto compute, T usual) { return truth ? compute() : usual; }
};

}  // namespace

XIR_WITH_FMA float compute(Function function, float x, float y) {
  return Elementary<Host<float>>()(function, x, y);
}
XIR_WITH_FMA double compute(Function function, double x, double y) {
  return Elementary<Host<double>>()(function, x, y);
}

}  // namespace xir::math
