// X_eTaL source to a checked Program, by partial evaluation. docs/xetal.md defines the subset.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "xir/ir/program.h"

namespace xir::xetal {

/// Of a program or a library. Larger arrays belong in data files.
inline constexpr size_t kMostSourceBytes = size_t{16} << 20;

struct Parameter {
  std::string name;  ///< Of the input: letters, digits and `_`, not beginning with a digit.
  Type type;
};

struct Source {
  /// In either spelling. It may be empty if `function` needs nothing from it.
  std::string text;
  /// Names the text in messages. Imports and data files are looked for in its folder, which for a bare name
  /// is the working directory.
  std::string name;
  /// Where else libraries are looked for, before the folders of `XETAL_PATH`.
  std::vector<std::string> importFolders;
  /// A function, written out or named, to be applied to `parameters`. Its result is the output, or each part
  /// of it if it is a tuple. If empty, the outputs are the top-level expressions of `text`.
  std::string function;
  /// The program's inputs, in order.
  std::vector<Parameter> parameters;
};

/// Throws an Error that shows the first fault at its place. Calls share no state.
Program translate(const Source& source);

/// Reads `NAME:TYPE` or `NAME:TYPE:D1,D2…`. Throws Error.
Parameter parseParameter(std::string_view text);

}  // namespace xir::xetal
