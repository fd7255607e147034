// xirc reads only a WGSL text's declarations. The rest is checked by wgpu-native, on a machine that has it.
#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "source.h"
#include "xirrt/webgpu.h"

namespace xir::handwritten {
namespace {

using Tokens = std::vector<std::string_view>;

/// Block comments nest.
size_t commentSize(std::string_view text) {
  if (text.starts_with("//")) return text.find('\n');
  if (!text.starts_with("/*")) return 0;
  size_t at = 2;
  for (int depth = 1; depth > 0 && at < text.size();) {
    const int change = text.substr(at, 2) == "/*" ? 1 : text.substr(at, 2) == "*/" ? -1 : 0;
    depth += change;
    at += change == 0 ? 1 : 2;
  }
  return at;
}

/// Words and single marks.
Tokens tokensOf(std::string_view text) {
  const auto inWord = [](unsigned char c) { return std::isalnum(c) || c == '_' || c >= 0x80; };
  Tokens tokens;
  while (!text.empty()) {
    size_t size = commentSize(text);
    if (size == 0) {
      size = std::max<size_t>(1, std::ranges::find_if_not(text, inWord) - text.begin());
      if (!std::isspace(static_cast<unsigned char>(text[0]))) tokens.push_back(text.substr(0, size));
    }
    text.remove_prefix(std::min(size, text.size()));
  }
  return tokens;
}

/// A declaration of the module, up to its body or its end.
struct Declaration {
  std::map<std::string_view, Tokens> attributes;
  Tokens tokens;

  bool has(std::string_view token) const { return std::ranges::count(tokens, token) > 0; }

  /// The arguments of an attribute. Empty unless it is there, and they are all plain numbers.
  Shape numbersOf(std::string_view attribute) const {
    Shape numbers;
    const auto found = attributes.find(attribute);
    for (const std::string_view token : found == attributes.end() ? Tokens() : found->second) {
      if (token == ",") continue;
      const auto [end, fault] = std::from_chars(token.begin(), token.end(), numbers.emplace_back());
      if (const std::string_view suffix(end, token.end());
          fault != std::errc() || !(suffix.empty() || suffix == "u" || suffix == "i"))
        return {};
    }
    return numbers;
  }
};

std::vector<Declaration> declarationsOf(const Tokens& tokens) {
  std::vector<Declaration> declarations(1);
  const auto skipBracketed = [&](size_t at, std::string_view open, std::string_view close) {
    for (int depth = 1; depth > 0 && at + 1 < tokens.size();) {
      ++at;
      depth += tokens[at] == open ? 1 : tokens[at] == close ? -1 : 0;
    }
    return at;
  };
  for (size_t at = 0; at < tokens.size(); ++at) {
    Declaration& open = declarations.back();
    if (tokens[at] == ";" || tokens[at] == "{") {
      if (tokens[at] == "{") at = skipBracketed(at, "{", "}");
      declarations.emplace_back();
    } else if (tokens[at] == "@" && open.tokens.empty() && at + 3 < tokens.size()) {
      Tokens& arguments = open.attributes[tokens[++at]];
      if (tokens[at + 1] != "(") continue;
      const size_t first = at + 2;
      at = skipBracketed(at + 1, "(", ")");
      arguments.assign(tokens.begin() + ptrdiff_t(first), tokens.begin() + ptrdiff_t(at));
    } else {
      open.tokens.push_back(tokens[at]);
    }
  }
  std::erase_if(declarations, [](const Declaration& declaration) { return declaration.tokens.size() < 2; });
  return declarations;
}

/// `f`, `i` or `u`, for the numbers that a declaration's type names. A structure gives 0.
char kindOfItems(const Declaration& declaration) {
  for (auto token = std::ranges::find(declaration.tokens, ":"); token != declaration.tokens.end(); ++token) {
    if (*token == "f32" || *token == "i32" || *token == "u32") return token->front();
    if (token->size() == 5 && token->starts_with("vec")) return token->back();
  }
  return 0;
}

class Checker {
 public:
  explicit Checker(const Source& source)
      : source_(source), declarations_(declarationsOf(tokensOf(source.text()))) {}

  void checkBindings() const {
    const std::vector<Handwritten::Parameter>& wanted = source_.kernel().parameters;
    std::vector<bool> declared(wanted.size());
    for (const Declaration& declaration : declarations_) {
      if (!declaration.attributes.contains("binding")) continue;
      const Shape binding = declaration.numbersOf("binding");
      if (declaration.numbersOf("group") != Shape{0} || binding.size() != 1 ||
          binding[0] >= std::ssize(wanted)) {
        fail(declaration,
             fmt::format("the bindings are those of @group(0), numbered from 0: one for each operand and "
                         "result, {}",
                         listParameters(source_.kernel())));
      }
      declared[binding[0]] = true;
      checkBinding(declaration, wanted[binding[0]]);
    }
    if (const size_t missing = std::ranges::find(declared, false) - declared.begin(); missing < wanted.size())
      source_.fail(
          {}, fmt::format("nothing has @binding({}), which takes {}", missing, describe(wanted[missing])));
  }

  Entry findEntry() const {
    std::optional<Entry> entry;
    for (const Declaration& declaration : declarations_) {
      if (!declaration.attributes.contains("compute")) continue;
      if (entry) fail(declaration, "the text may define only one @compute function");
      const std::string_view name = declaration.tokens[1];
      entry = {std::string(name), source_.paddedText(), offsetOf(name),
               declaration.numbersOf("workgroup_size")};
      if (std::ranges::count(entry->group, 0) > 0) fail(declaration, "a work-group cannot be empty");
      if (entry->group.empty() && source_.group().empty())
        fail(declaration, "write @workgroup_size with plain numbers, or give the statement its group=[...]");
    }
    if (!entry) source_.fail({}, "the text defines no @compute function");
    return *entry;
  }

 private:
  void checkBinding(const Declaration& declaration, const Handwritten::Parameter& wanted) const {
    const bool writes = wanted.role != Handwritten::Parameter::Role::Operand;
    const std::string_view item = typeNameIn(Language::Wgsl, wanted.type.scalar);
    const char kind = kindOfItems(declaration);
    const bool suits = kind == 0 || kind == item[0] || (kind == 'u' && isInteger(wanted.type.scalar));
    if (suits && declaration.has("storage") && declaration.has("read_write") == writes) return;
    fail(declaration, fmt::format("this binding takes {}, so it must be `var<storage, {}>` and hold {}",
                                  describe(wanted), writes ? "read_write" : "read", item));
  }

  size_t offsetOf(std::string_view token) const { return token.data() - source_.text().data(); }
  [[noreturn]] void fail(const Declaration& declaration, std::string_view message) const {
    source_.fail(offsetOf(declaration.tokens[0]), message);
  }

  const Source& source_;
  std::vector<Declaration> declarations_;
};

}  // namespace

Entry checkWgsl(const Source& source, const Device& device) {
  if (const std::optional<xirrt::ShaderFault> fault = xirrt::findShaderFault(source.paddedText()))
    source.fail(source.offsetOf(fault->line, fault->column), fault->message);
  if (std::ssize(source.kernel().parameters) > device.buffers) {
    source.fail(
        {}, fmt::format("it has {} operands and results, and WebGPU promises {} bindings; for a device with "
                        "more, raise `buffers` under [target.webgpu] in a schedule",
                        source.kernel().parameters.size(), device.buffers));
  }
  const Checker checker(source);
  checker.checkBindings();
  return checker.findEntry();
}

}  // namespace xir::handwritten
