// A file as tokens. What cannot be read becomes a token too, so that it spoils only its own statement.
#pragma once

#include <vector>

#include "source.h"

namespace xir::xetal {

struct Token {
  enum class Kind : uint8_t {
    Number,
    Exponent,     ///< A `^` that touches what it raises. The text is its number.
    String,       ///< The text has its escapes resolved.
    Variable,     ///< With any prefix. `_l` and `_r` are variables.
    Function,     ///< With any prefix and mark.
    Axes,         ///< The digits of a subscript.
    Symbol,       ///< `+`, `<=` and the like.
    Call,         ///< The `_` that calls a value: `(f)_`, `_l_`.
    Punctuation,  ///< Line ends too.
    Fault,        ///< The text is the message.
    End,
  };

  Kind kind = Kind::End;
  std::string text;
  Place place;

  bool is(std::string_view punctuation) const { return kind == Kind::Punctuation && text == punctuation; }
};

/// The last token is an `End`.
std::vector<Token> tokenize(const File& file);

}  // namespace xir::xetal
