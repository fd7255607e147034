// A kernel's text with its placeholders filled, which still knows where each byte stood in the program's
// file.
#pragma once

#include <optional>

#include "xir/handwritten/handwritten.h"

namespace xir::handwritten {

/// `{{name}}` or `{{name=default}}`.
struct Placeholder {
  size_t start = 0, end = 0;
  std::string name;
  std::optional<std::string> fallback;
};

std::vector<Placeholder> findPlaceholders(std::string_view text);

class Source {
 public:
  Source(const Handwritten& kernel, const Device& device, const Schedule& schedule,
         const HandwrittenOptions& options, std::string fileName);

  const Handwritten& kernel() const { return kernel_; }
  const std::string& text() const { return text_; }
  /// The same after so many empty lines that a compiler numbers its lines as the file does.
  std::string paddedText() const { return std::string(kernel_.position.line, '\n') + text_; }
  /// The offset in `text` of a line of `paddedText` and a byte within it, both from 1.
  std::optional<size_t> offsetOf(int line, int column) const;
  /// The group that the statement names, or else that the text takes from the schedule, if either does.
  const Shape& group() const { return group_; }

  /// A diagnostic that shows a byte of `text` as it was written, or else names the statement.
  std::string describe(std::optional<size_t> offset, std::string_view message,
                       std::string_view severity = "error") const;
  [[noreturn]] void fail(std::optional<size_t> offset, std::string_view message) const {
    throw Error(describe(offset, message));
  }

 private:
  struct Filled {
    size_t start, end, writtenStart, writtenEnd;
  };
  std::string describeWritten(size_t offset, std::string_view message,
                              std::string_view severity = "error") const;

  const Handwritten& kernel_;
  std::string fileName_, text_;
  std::vector<Filled> filled_;
  Shape group_;
};

/// What a language's own rules find in a text.
struct Entry {
  std::string name, code;
  size_t offset = 0;  ///< Of its name.
  Shape group;        ///< If the text fixes one.
  int64_t localBytes = 0, alignment = 1;
};

/// Each throws an Error unless the text compiles, and has one kernel whose parameters suit the statement.
Entry checkOpenCl(const Source& source, const Device& device);
Entry checkWgsl(const Source& source, const Device& device);
Entry compileTriton(const Source& source, const Device& device);

/// `the operand %a, which is f32 [3]`
std::string describe(const Handwritten::Parameter& parameter);
/// `3 (%a %b %c)`
std::string listParameters(const Handwritten& kernel);
/// As the language spells it.
std::string_view typeNameIn(Language language, Scalar scalar);

}  // namespace xir::handwritten
