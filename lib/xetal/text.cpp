// Data files, which are read at compile time.
#include <fmt/core.h>

#include "imports.h"
#include "meanings.h"
#include "xir/ir/diagnostic.h"
#include "xirrt/encoding.h"
#include "xirrt/file.h"

namespace xir::xetal {
namespace {

/// The fault is shown in the data file, if `text` came from one.
[[noreturn]] void failAtWord(const Call& call, const std::string& text, std::string_view word) {
  const std::string problem =
      fmt::format("'{}' is not a Float; only white space may stand between numbers", excerpt(word));
  for (const auto& [path, contents] : call.evaluator.files)
    if (contents == &text)
      throw Error(formatDiagnostic(path, text, word.data() - text.data(), problem) + '\n' +
                  diagnosticAt(call.graph.site.place, "read here", "note"));
  call.graph.fail(problem);
}

}  // namespace

Object fileText(const Call& call) {
  Evaluator& evaluator = call.evaluator;
  const std::string path = pathBeside(evaluator.program.name, *call.arguments[0].text);
  const std::string*& text = evaluator.files[path];
  try {
    std::string room;
    if (!text)
      text =
          evaluator.keep(std::string(xirrt::asUtf8(path, readText(path, xirrt::kMostReadBytes), room))).text;
  } catch (const Error& error) {
    call.graph.fail(error.what());
  }
  return text;
}

Object numbersIn(const Call& call) {
  constexpr std::string_view kSpaces = " \t\r\n\v\f";
  const std::string* source = call.arguments[0].text;
  if (const auto found = call.evaluator.numbers.find(source); found != call.evaluator.numbers.end())
    return found->second;
  const std::string_view text = *source;
  std::vector<double> numbers;
  for (size_t start = text.find_first_not_of(kSpaces); start < text.size();) {
    const std::string_view word = text.substr(start, text.find_first_of(kSpaces, start) - start);
    if (xirrt::readNumber(word, numbers.emplace_back()) != xirrt::Reading::Number)
      failAtWord(call, *source, word);
    start = text.find_first_not_of(kSpaces, start + word.size());
  }
  return call.evaluator.numbers[source] = reals(call.graph, numbers, false);
}

}  // namespace xir::xetal
