// Programs and arrays from text, and results as text, so that a test reads like a session with the tools.
#pragma once

#include <string>
#include <vector>

#include "xir/interp/interpreter.h"
#include "xir/ir/parser.h"
#include "xirrt/print.h"

namespace xir::test {

inline Program program(const std::string& text) { return parse(text, "t.xir"); }

/// From what follows `const`, such as `i64 [2] 1 2`.
inline Array array(const std::string& text) {
  return interpret(program("%a = const " + text + "\noutput %a"), {})[0];
}

/// The printed outputs, or `failed: ` and the failure.
inline std::string run(const Program& program, const std::vector<Array>& inputs = {}) {
  std::string printed;
  try {
    for (const Array& output : interpret(program, inputs)) printed += formatArray(output);
  } catch (const Error& error) {
    return std::string("failed: ") + error.what();
  }
  return printed;
}

inline std::string run(const std::string& text) { return run(program(text)); }

}  // namespace xir::test
