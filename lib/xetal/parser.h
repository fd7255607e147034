// A file as top-level statements. A fault in one is kept with it, since a caller may never need that
// statement.
#pragma once

#include "syntax.h"

namespace xir::xetal {

struct Fault {
  Place place;
  std::string message;
};

/// `"alias:" u_se< "library"`.
struct Import {
  std::string alias, library;
};

struct TopLevel {
  Statement statement;  ///< With a fault, it has no value, but may have a target.
  std::optional<Import> import;
  std::optional<Fault> fault;
};

/// Throws only if the brackets do not pair off, since then no statement has a sure end.
std::vector<TopLevel> parse(const File& file, Tree& tree);

}  // namespace xir::xetal
