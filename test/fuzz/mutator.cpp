// A length stands in many places that must agree, so changing one of them only finds a type error. Now and
// then, this changes a number everywhere, to one at the edge of some range.
#include <algorithm>
#include <array>
#include <cstdint>
#include <random>
#include <string>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  constexpr std::string_view kDigits = "0123456789";
  constexpr size_t kNone = std::string_view::npos;
  std::minstd_rand random(seed);
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const size_t digit = text.find_first_of(kDigits, random() % (size + 1));
  if (random() % 4 != 0 || digit == kNone) return LLVMFuzzerMutate(data, size, room);

  const size_t first = text.find_last_not_of(kDigits, digit) + 1;
  const std::string_view number = text.substr(first, text.find_first_not_of(kDigits, first) - first);
  constexpr std::array kPowers = {0, 1, 2, 5, 10, 16, 24, 29, 31, 32, 40, 58, 59, 62, 63};
  const uint64_t power = uint64_t{1} << kPowers[random() % kPowers.size()];
  const std::string edge = std::to_string(power + random() % 3 - 1);
  std::string changed;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view word = rest.substr(0, std::max<size_t>(rest.find_first_not_of(kDigits), 1));
    changed += word == number ? edge : word;
    rest.remove_prefix(word.size());
  }
  return changed.copy(reinterpret_cast<char*>(data), room);
}
// NOLINTEND(readability-identifier-naming)
