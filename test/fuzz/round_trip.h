// What holds of every Program, whichever language it came from.
#pragma once

#include "fuzz.h"
#include "xir/ir/parser.h"
#include "xir/ir/printer.h"
#include "xir/ir/verify.h"

namespace fuzz {

/// Gives the program's text.
inline std::string checkRoundTrip(const xir::Program& program) {
  xir::verify(program);
  const std::string text = xir::print(program);
  promise(xirrt::printable(text) == text, "a printed program is printable");
  promise(surely([&] { return xir::print(xir::parse(text, "printed.xir")); }) == text,
          "a printed program reads back");
  return text;
}

}  // namespace fuzz
