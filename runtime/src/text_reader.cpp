#include "text_reader.h"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <tuple>

#include "exact.h"
#include "xirrt/encoding.h"
#include "xirrt/error.h"

namespace xirrt {
namespace {

constexpr bool isDigit(char c) { return c >= '0' && c <= '9'; }
constexpr bool isBlank(char c) { return c == ' ' || c == '\t' || c == '\f' || c == '\v'; }
constexpr bool isLineEnd(char c) { return c == '\n' || c == '\r'; }
constexpr bool isMark(char c) { return c == ',' || c == ';'; }
constexpr bool isSeparator(char c) { return isBlank(c) || isMark(c) || isLineEnd(c); }

/// For a few characters, where `find` would cost a call.
constexpr bool holds(std::string_view text, char c) { return std::ranges::find(text, c) != text.end(); }

/// Removes and gives the longest prefix whose characters all pass the test.
[[gnu::always_inline]] inline std::string_view takeWhile(std::string_view& text, auto test) {
  size_t count = 0;
  while (count < text.size() && test(text[count])) ++count;
  const std::string_view taken = text.substr(0, count);
  text.remove_prefix(taken.size());
  return taken;
}

/// Removes and gives the first cell, without any quotes and the blanks just inside them.
std::string_view takeCell(std::string_view& text) {
  const size_t close = text.starts_with('"') ? text.find('"', 1) : std::string_view::npos;
  if (close == std::string_view::npos) return takeWhile(text, [](char c) { return !isSeparator(c); });
  std::string_view cell = text.substr(1, close - 1);
  text.remove_prefix(close + 1);
  takeWhile(cell, isBlank);
  return cell.substr(0, cell.find_last_not_of(' ') + 1);
}

/// Whether each cell passes the test, which is put to them in order.
bool everyCell(std::string_view text, auto test) {
  for (takeWhile(text, isSeparator); !text.empty(); takeWhile(text, isSeparator))
    if (!test(takeCell(text))) return false;
  return true;
}

std::string_view takeLine(std::string_view& text) {
  const std::string_view line = takeWhile(text, [](char c) { return !isLineEnd(c); });
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
  return line;
}

/// Without the space, it may be a spreadsheet's #N/A.
std::string_view withoutComment(std::string_view line) { return line.substr(0, line.find("# ")); }

bool hasNoCell(std::string_view line) {
  return std::ranges::all_of(line, [](char c) { return isSeparator(c) || c == '"'; });
}

/// The mark or tab that ends the line's first cell, if that is empty; or else 0.
char markOfCorner(std::string_view line) {
  if (line.starts_with("\"\"")) line.remove_prefix(2);
  return !line.empty() && (isMark(line[0]) || line[0] == '\t') ? line[0] : '\0';
}

/// What follows the first `mark` outside quotes. A mark of 0 takes nothing away.
std::string_view withoutLabel(std::string_view line, char mark) {
  if (mark == 0) return line;
  takeWhile(line, [mark, inside = false](char c) mutable { return (inside ^= c == '"') || c != mark; });
  return line.substr(line.empty() ? 0 : 1);
}

/// pandas and R name every column but the first, which labels the rows. Gives that column's mark, or 0.
char markAfterLabels(std::string_view heading, std::string_view row) {
  const char mark = markOfCorner(heading);
  while (mark != 0 && !heading.empty() && !row.empty())
    heading = withoutLabel(heading, mark), row = withoutLabel(row, mark);
  return heading.empty() && row.empty() ? mark : '\0';
}

bool spells(std::string_view cell, std::string_view word) {
  return cell.size() == word.size() && ::strncasecmp(cell.data(), word.data(), word.size()) == 0;
}

template <class T>
Reading readItem(std::string_view cell, T& item) {
  const auto store = [&](auto value) { return convertItem(value, item) ? Reading::Number : Reading::Misfit; };
  if constexpr (std::is_integral_v<T>) {
    int64_t whole = 0;
    if (readNumber(cell, whole) == Reading::Number) return store(whole);
  }
  double value = 0;
  const Reading reading = readNumber(cell, value);
  // An integer may be written as a float, while an f64 still tells it from its neighbours.
  if (reading == Reading::Number)
    return std::is_integral_v<T> && std::abs(value) >= 0x1p53 ? Reading::Misfit : store(value);
  if (!spells(cell, "true") && !spells(cell, "false")) return reading;
  return std::is_same_v<T, uint8_t> ? store(spells(cell, "true") ? 1 : 0) : Reading::Misfit;
}

/// Removes, reads and gives the first cell if it is a plain number that fits, as nearly all are, without
/// looking for its end first. Otherwise it gives nothing.
template <class T>
[[gnu::flatten]] std::string_view takePlain(std::string_view& text, T& item) {
  std::conditional_t<std::is_integral_v<T>, int64_t, double> value = 0;
  const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), value);
  const std::string_view cell(text.data(), end);
  if (fault != std::errc() || (cell.size() < text.size() && !isSeparator(*end)) || cell.ends_with(')') ||
      !convertItem(value, item))
    return {};
  text.remove_prefix(cell.size());
  return cell;
}

bool isNumber(std::string_view cell) {
  double ignored = 0;
  return readItem(cell, ignored) != Reading::Word;
}

/// A title or the names of columns: no field is a number, or looks like a slip for one.
bool isHeading(std::string_view line) {
  while (true) {
    takeWhile(line, [](char c) { return isSeparator(c) || c == '"'; });
    if (line.empty()) return true;
    const std::string_view field =
        takeWhile(line, [](char c) { return !isMark(c) && c != '\t' && c != '"'; });
    if (beginsWithNumber(field) || isDigit(field[0])) return false;
  }
}

std::string quoted(std::string_view text) {
  constexpr size_t kShown = 40;
  return fmt::format("'{}{}'", text.substr(0, kShown), text.size() > kShown ? "..." : "");
}

class TextReader {
 public:
  TextReader(const std::string& path, const Type& want, const std::string& name)
      : path_(path), want_(want), name_(name) {}

  /// Fills `items`, and counts those that come after.
  template <class T>
  void read(std::string_view text, std::span<T> items) {
    while (!text.empty()) {
      ++line_;
      const std::string_view whole = takeLine(text), line = withoutComment(whole);
      if (hasNoCell(line)) {
        if (gapLine_ == 0 && (rows_ > 0 || holds(line, '"')) && whole == line) gapLine_ = line_;
      } else if (count_ == 0 && (isHeading(line) || numbersColumns(line, text))) {
        std::tie(headingLine_, heading_) = std::pair(line_, line);
      } else {
        if (rows_ == 0) labelMark_ = markAfterLabels(heading_, line);
        readRow(withoutLabel(line, labelMark_), items);
      }
    }
    checkNotation();
    checkCount();
    checkLayout();
  }

 private:
  /// Whether the line names the columns 0, 1, 2 and so on, as pandas does. A row of items may begin so too,
  /// but not with an empty cell, nor with all the items still to come in rows of its width.
  bool numbersColumns(std::string_view line, std::string_view rest) const {
    const char mark = markOfCorner(line);
    int64_t columns = 0, rows = 0;
    if (!everyCell(withoutLabel(line, mark), [&](auto cell) { return cell == std::to_string(columns++); }))
      return false;
    if (isMark(mark)) return true;
    if (headingLine_ != 0) return false;
    while (!rest.empty()) {
      const std::string_view row = withoutComment(takeLine(rest));
      if (hasNoCell(row)) continue;
      int64_t cells = 0, whole = 0;
      // Many a lone column of integers begins with 0.
      const auto count = [&](std::string_view cell) {
        ++cells;
        return columns > 1 || readNumber(cell, whole) == Reading::Word;
      };
      if (!everyCell(withoutLabel(row, mark), count) || cells != columns) return false;
      ++rows;
    }
    // With a line for each item, the commas may be decimal ones.
    return rows > 0 && rows * columns == want_.count() && rows + 1 != want_.count();
  }

  template <class T>
  void readRow(std::string_view line, std::span<T> items) {
    const int64_t before = count_;
    bool commas = false, otherGaps = false;
    const std::string_view indent = takeWhile(line, isSeparator);
    if (line.empty() || std::ranges::any_of(indent, isMark)) failEmptyCell(line_);
    if (holeLine_ == 0 && holds(indent, '\t') && holds(line, '\t')) holeLine_ = line_;
    // A spreadsheet saves an empty cell of a lone column as an empty line.
    if (holeLine_ == 0 && columns_ == 1) holeLine_ = gapLine_;
    for (bool afterComma = false; !line.empty(); ++count_) {
      T spare{};
      const std::string_view cell =
          takeItem(line, std::cmp_less(count_, items.size()) ? items[count_] : spare);
      const std::string_view gap = takeWhile(line, isSeparator);
      if (gap.size() > 1 || line.empty()) noteGap(gap, line.empty());

      const bool comma = holds(gap, ',') && !line.empty();
      if (comma && !commasSeparate_) commasSeparate_ = afterComma || !mayBeDecimal(cell, gap, line);
      if (comma && commas_++ == 0) commaLine_ = line_;
      if (holds(gap, ';')) semicolons_ = true;
      commas |= comma;
      otherGaps |= !comma && !line.empty();
      afterComma = comma;
    }
    if (commas && otherGaps && mixedLine_ == 0) mixedLine_ = line_;
    if (rows_++ == 0) std::tie(firstLine_, columns_) = std::pair(line_, count_);
    if (count_ - before != columns_ && raggedLine_ == 0)
      std::tie(raggedLine_, raggedCount_) = std::pair(line_, count_ - before);
  }

  template <class T>
  std::string_view takeItem(std::string_view& line, T& item) {
    std::string_view cell = takePlain(line, item);
    if (cell.empty()) {
      cell = takeCell(line);
      if (const Reading reading = readItem(cell, item); reading != Reading::Number) failCell(cell, reading);
    }
    if constexpr (std::is_signed_v<T> && std::is_integral_v<T>) noteInteger(cell, item);
    return cell;
  }

  /// Among integers that have no point, 3.000 may be three thousand.
  void noteInteger(std::string_view cell, int64_t item) {
    constexpr int64_t kGroup = 1000;
    if (!bareIntegers_) bareIntegers_ = !holds(cell, '.');
    if (cell.ends_with(".000") && item != 0 && item > -kGroup && item < kGroup && groupedLine_ == 0)
      groupedLine_ = line_;
  }

  static bool mayBeDecimal(std::string_view whole, std::string_view gap, std::string_view rest) {
    return gap == "," && isDigit(whole.back()) && isDigit(rest[0]) && !holds(whole, '.') &&
           !holds(takeCell(rest), '.');
  }

  /// A mark that ends a line, or a run of tabs, is an empty cell only if items turn out to be missing.
  void noteGap(std::string_view gap, bool endsLine) {
    const auto marks = std::ranges::count_if(gap, isMark), tabs = std::ranges::count(gap, '\t');
    if (marks > 1 && !endsLine) failEmptyCell(line_);
    if (holeLine_ == 0 && (endsLine ? marks + tabs > 0 : tabs > 1)) holeLine_ = line_;
  }

  void checkNotation() const {
    const bool fitsAsDecimals = commas_ > 0 && count_ - commas_ == want_.count();
    if (mixedLine_ != 0 && (semicolons_ || !commasSeparate_ || fitsAsDecimals)) failDecimalComma(mixedLine_);
    if (fitsAsDecimals && !commasSeparate_ && !path_.empty()) failDecimalComma(commaLine_);
    if (groupedLine_ != 0 && bareIntegers_)
      fail(groupedLine_, "a point seems to group digits; write 3.000 as 3 or as 3000");
  }

  void checkCount() const {
    if (count_ == want_.count()) return;
    if (count_ < want_.count() && holeLine_ != 0) failEmptyCell(holeLine_);
    std::string cause = fmt::format("has {} item{}, but input %{} is {} and takes {}", count_,
                                    count_ == 1 ? "" : "s", name_, want_.str(), want_.count());
    if (raggedLine_ != 0) {
      cause +=
          fmt::format("; line {} has {} where the first row has {}", raggedLine_, raggedCount_, columns_);
    } else if (rows_ > 1 && columns_ > 1) {
      cause += fmt::format("; the table has {} rows of {}", rows_, columns_);
    }
    if (headingLine_ != 0) {
      cause += fmt::format("; line {} was read as a heading: {}", headingLine_, quoted(heading_));
      if (labelMark_ != 0) cause += ", and the first column, which has no name, as the rows' labels";
    }
    if (rows_ > 1 && count_ - columns_ == want_.count())
      cause += fmt::format("; if line {} names the columns, begin it with '# '", firstLine_);
    fail(0, cause);
  }

  void checkLayout() const {
    if (raggedLine_ != 0 || rows_ == columns_ || rows_ == 1 || columns_ == 1 ||
        want_.shape != Shape{columns_, rows_})
      return;
    fail(firstLine_,
         fmt::format("has {} rows of {}, but input %{} is {}: the table is turned round; transpose it", rows_,
                     columns_, name_, want_.str()));
  }

  [[noreturn]] void failCell(std::string_view cell, Reading reading) const {
    if (cell.empty()) failEmptyCell(line_);
    if (cell.find(',') != std::string_view::npos && beginsWithNumber(cell)) failDecimalComma(line_);
    const std::string shown = quoted(cell);
    if (reading == Reading::Word) fail(line_, shown + " is not a number");
    fail(line_, fmt::format("{} does not fit input %{}, which is {}", shown, name_, want_.str()));
  }

  [[noreturn]] void failEmptyCell(int64_t line) const {
    fail(line, "a cell is empty; every item needs a number");
  }

  [[noreturn]] void failDecimalComma(int64_t line) const {
    fail(line,
         "a comma seems to stand inside a number; write decimals with a point, and do not group digits");
  }

  [[noreturn]] void fail(int64_t line, const std::string& cause) const {
    if (path_.empty()) throw Error(fmt::format("the list for %{}: {}", name_, cause));
    throw Error(line == 0 ? fmt::format("{}: {}", path_, cause)
                          : fmt::format("{}:{}: {}", path_, line, cause));
  }

  const std::string& path_;
  const Type& want_;
  const std::string& name_;
  int64_t line_ = 0, count_ = 0, rows_ = 0, columns_ = 0, commas_ = 0, firstLine_ = 0, raggedCount_ = 0;
  /// Where something was seen that may explain a fault, or 0. A mixed line has commas and other separators.
  int64_t headingLine_ = 0, commaLine_ = 0, mixedLine_ = 0, holeLine_ = 0, raggedLine_ = 0, gapLine_ = 0,
          groupedLine_ = 0;
  std::string_view heading_;
  char labelMark_ = 0;           ///< What ends the label of each row, if rows have labels.
  bool commasSeparate_ = false;  ///< Some comma cannot be a decimal one.
  bool semicolons_ = false, bareIntegers_ = false;
};

}  // namespace

bool beginsWithNumber(std::string_view text) {
  takeWhile(text, isSeparator);
  return isNumber(takeCell(text));
}

bool isNumberList(std::string_view text) { return everyCell(text, isNumber); }

Array parseTextArray(std::string_view text, const std::string& path, const Type& want,
                     const std::string& name) {
  std::string room;
  text = asUtf8(path, text, room);
  if (text.find('\0') != std::string_view::npos)
    throw Error(
        fmt::format("{}: is not UTF-8 text; save text as UTF-8, or name raw items .bin or .raw", path));
  // An item takes a character or more, so a short text for a huge input allocates little.
  const Array items(Type{want.scalar, {std::min(want.count(), std::ssize(text))}});
  withType(want.scalar, [&]<class T>(T) { TextReader(path, want, name).read(text, items.items<T>()); });
  return items.reshaped(want.shape);
}

}  // namespace xirrt
