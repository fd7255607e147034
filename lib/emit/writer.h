// What the printers of kernels share: lines, names, sums of indices, and which values get a line of their
// own.
#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "xir/kernel/kernel.h"

namespace xir {

class KernelWriter {
 public:
  KernelWriter(const Kernel& kernel, std::string& text)
      : kernel_(kernel), text_(text), values_(kernel.instrs.size()) {}
  virtual ~KernelWriter() = default;

 protected:
  /// Prints an instruction that has no effect, and one that has.
  virtual void define(const Instr& instr) = 0;
  virtual void statement(const Instr& instr) = 0;

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_.append(2 * indent_, ' ');
    fmt::format_to(std::back_inserter(text_), format, std::forward<Args>(args)...);
    text_ += '\n';
  }

  void print(const Block& block) {
    for (const Instr* instr : block) instr->hasEffect() ? statement(*instr) : define(*instr);
  }

  /// The body of `instr`, and its closing brace.
  void nested(const Instr& instr) {
    ++indent_;
    print(instr.body);
    --indent_;
    line("}}");
  }

  // The suffixes keep a program's names apart from the language's.
  static std::string nameOf(const Memory& memory) {
    return fmt::format("{}_m{}", stemOf(memory.name), memory.id);
  }
  std::string freshName(const Instr& instr) {
    return fmt::format("{}{}v{}", stemOf(instr.name), instr.name.empty() ? "" : "_", nextName_++);
  }

  static bool isVariable(const Memory& memory) {
    return memory.space == Memory::Space::Private && memory.size == 1;
  }
  const Instr* instrOf(const Term& term) const { return &kernel_.instrs[term.atom->variable.id]; }

  /// Whether `text`, the value of `instr`, is written where it is used.
  static bool staysInline(const Instr& instr, const std::string& text) {
    using enum Instr::Kind;
    constexpr size_t kLongestInline = 72;
    const bool movable =
        instr.kind == Apply || instr.kind == Position || instr.kind == Negative || instr.kind == Any;
    return instr.kind == Component || instr.kind == Address ||
           (movable && instr.uses == 1 && instr.name.empty() && text.size() <= kLongestInline);
  }

  /// A sum of products, in which `number` spells the magnitudes.
  template <class Spell>
  static std::string sumOf(const std::vector<std::pair<std::string, int64_t>>& terms, int64_t constant,
                           Spell&& number) {
    std::string text;
    const auto append = [&](int64_t sign, const std::string& part) {
      text += (text.empty() ? (sign < 0 ? "-" : "") : (sign < 0 ? " - " : " + ")) + part;
    };
    for (const auto& [item, factor] : terms)
      append(factor, std::abs(factor) == 1 ? item : item + " * " + number(std::abs(factor)));
    if (constant != 0 || text.empty()) append(constant, number(std::abs(constant)));
    return text;
  }

  const Kernel& kernel_;
  std::string& text_;
  std::vector<std::string> values_;  ///< By instruction: its name, or the expression that stands for it.
  size_t indent_ = 0;
  int nextName_ = 0;

 private:
  /// Two underscores at the start of a name are reserved.
  static std::string_view stemOf(std::string_view name) {
    constexpr size_t kLongestName = 24;
    const size_t start = name.find_first_not_of('_');
    return start != std::string_view::npos ? name.substr(start, kLongestName) : name.empty() ? "" : "u";
  }
};

}  // namespace xir
