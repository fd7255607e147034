// A kernel that the program's author wrote in a device's own language. docs/kernels.md is the manual.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "xir/ir/program.h"

namespace xir {

enum class Language : uint8_t { OpenCl, Wgsl, Triton };
inline constexpr auto kLanguageNames = std::to_array<std::string_view>({"opencl", "wgsl", "triton"});
inline std::string_view nameOf(Language language) { return kLanguageNames[static_cast<size_t>(language)]; }

/// OpenCL promises a kernel 1024 bytes of arguments.
inline constexpr size_t kMaxParameters = 128;

struct Handwritten {
  struct Parameter {
    enum class Role : uint8_t { Operand, Result, InPlace };
    Role role = Role::Operand;
    std::string name;
    Type type;
    std::string updated;  ///< In place: the name of the value whose items it begins with.
  };

  Language language = Language::OpenCl;
  /// The operands, then the results. A value's `operands` go to those that are not plain results, in order.
  std::vector<Parameter> parameters;
  Shape grid, group;  ///< `group` may be empty.
  Position position;  ///< Of the statement. The text begins on the next line.
  std::string indent;
  std::string text;  ///< Whole lines, verbatim.

  std::span<const Parameter> results() const {
    size_t first = 0;
    while (first < parameters.size() && parameters[first].role == Parameter::Role::Operand) ++first;
    return std::span(parameters).subspan(first);
  }
};

}  // namespace xir
