// An input is four bytes that choose a name, a scalar type and two lengths, and then an array file. What is
// read must have that type, and must survive being printed and read again.
#include <array>

#include "fuzz.h"
#include "xirrt/array_file.h"
#include "xirrt/print.h"

namespace {

using namespace xirrt;

/// The file lies alone in its allocation, so that a read past its end is seen.
Array decode(std::string_view contents, const std::string& name, const Type& type) {
  const auto bytes = std::make_shared<std::vector<char>>(contents.begin(), contents.end());
  return decodeArray({{bytes, reinterpret_cast<std::byte*>(bytes->data())}, bytes->size()}, name, type, "x");
}

}  // namespace

void fuzz::attempt(std::string_view input) {
  if (input.size() < 4) return;
  // No name stands for a list on the command line, and a length of -1 for no axis.
  constexpr std::array kNames = {"a.csv", "a.npy", "a.bin", ""};
  constexpr std::array<int64_t, 8> kLengths = {0, 1, 2, 3, 4, 6, 1 << 28, -1};
  const auto choice = [&](size_t at, size_t among) { return static_cast<uint8_t>(input[at]) % among; };
  Type type{static_cast<Scalar>(choice(1, 5)), {kLengths[choice(2, 8)], kLengths[choice(3, 8)]}};
  std::erase(type.shape, -1);

  const Array array = decode(input.substr(4), kNames[choice(0, 4)], type);
  promise(array.type() == type, "an array has the type that was asked for");
  const std::string text = formatArray(array);
  std::string csv;
  printCsv(array, [&](std::string_view piece) { csv += piece; });
  for (const std::string& written : {text, csv})
    promise(formatArray(surely([&] { return decode(written, "a.csv", type); })) == text,
            "a printed array reads back");
}
