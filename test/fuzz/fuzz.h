// What the fuzzers share. Each defines `attempt`. An Error is a fair answer to any input; any other
// exception, a broken promise or a sanitizer's report is a finding.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "xirrt/error.h"

namespace fuzz {

void attempt(std::string_view input);

inline void promise(bool kept, const char* what) {
  if (!kept) throw std::logic_error(what);
}

/// Runs work that must not be refused.
auto surely(auto work) {
  try {
    return work();
  } catch (const xirrt::Error& fault) {
    throw std::logic_error(fault.what());
  }
}

/// One input holds several texts, with a NUL between them. There is always a first.
inline std::vector<std::string> partsOf(std::string_view input) {
  std::vector<std::string> parts(1);
  for (const char c : input) c == '\0' ? void(parts.emplace_back()) : parts.back().push_back(c);
  return parts;
}

}  // namespace fuzz

// NOLINTNEXTLINE(readability-identifier-naming, misc-definitions-in-headers)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    fuzz::attempt({reinterpret_cast<const char*>(data), size});
  } catch (const xirrt::Error& fault) {
    fuzz::promise(*fault.what() != '\0', "an Error has a message");
  }
  return 0;
}
