// xirc's command line.
#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "xir/handwritten/handwritten.h"
#include "xir/xetal/xetal.h"

namespace xirc {

struct Flags {
  std::string input, output, emit = "bundle", schedule;
  std::vector<std::string> targets, printAfter;
  std::vector<std::pair<std::string, std::string>> bindings;
  std::map<std::string, std::string> overrides;  ///< Of the schedule's keys.
  bool candidates = false;
  xir::HandwrittenOptions handwritten;
  xir::xetal::Source xetal;  ///< Without its text and name.

  bool readsXetal() const;
  bool makesBinary() const { return emit == "bundle" || emit == "spirv"; }
  bool makesBundle() const { return emit == "bundle" || emit == "header"; }
};

/// The flags, or the exit status if the command line was wrong or asked only for help.
std::variant<Flags, int> parseFlags(int argc, char** argv);

}  // namespace xirc
