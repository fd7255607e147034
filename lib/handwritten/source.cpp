#include "source.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "xir/ir/diagnostic.h"
#include "xir/ir/verify.h"

namespace xir {
namespace handwritten {
namespace {

using Values = std::map<std::string, std::string>;
using Role = Handwritten::Parameter::Role;

constexpr const char* kWorkGroup = "work_group";
/// Triton's own default, of four warps.
constexpr int64_t kTritonLanes = 128;

void addLengths(Values& values, const std::string& name, const Shape& shape) {
  for (size_t axis = 0; axis < shape.size(); ++axis)
    values[fmt::format("{}[{}]", name, axis + 1)] = fmt::to_string(shape[axis]);
}

int64_t usualWorkGroup(const Handwritten& kernel, const Device& device, const Schedule& schedule) {
  const int64_t asked = schedule.choiceFor(kernel.results()[0].name).workGroup;
  if (asked > 0) return device.simd ? asked : std::min(asked, device.maxWorkGroup);
  return kernel.language == Language::Triton ? kTritonLanes : device.workGroup;
}

Values builtInValues(const Handwritten& kernel, const Device& device, const Schedule& schedule,
                     int64_t lanes) {
  Values values = {{kWorkGroup, fmt::to_string(lanes)},
                   {"tile", fmt::to_string(schedule.tile)},
                   {"lanes", fmt::to_string(device.lanes)},
                   {"local_bytes", fmt::to_string(device.localBytes)}};
  addLengths(values, "grid", kernel.grid);
  addLengths(values, "group", kernel.group);
  for (const Handwritten::Parameter& parameter : kernel.parameters) {
    for (const std::string& name : {parameter.name, parameter.updated}) {
      if (name.empty()) continue;
      values[name + ".type"] = typeNameIn(kernel.language, parameter.type.scalar);
      values[name + ".count"] = fmt::to_string(parameter.type.count());
      values[name + ".rank"] = fmt::to_string(parameter.type.shape.size());
      addLengths(values, name + ".shape", parameter.type.shape);
    }
  }
  return values;
}

std::string unknownPlaceholder(const std::string& name, const Values& values) {
  std::vector<std::string_view> known;
  for (const auto& entry : values) known.push_back(entry.first);
  std::string advice = suggestNearest(name, known);
  if (advice.empty() && isName(name)) advice = fmt::format("; give it one with -D {}=VALUE", excerpt(name));
  return fmt::format("the placeholder '{}' has no value{}", excerpt(name), advice);
}

void collectNames(const Program& program, std::set<std::string>& names) {
  for (const Value& value : program.values) {
    if (value.body) collectNames(*value.body, names);
    if (!value.kernel) continue;
    for (Placeholder& placeholder : findPlaceholders(value.kernel->text))
      names.insert(std::move(placeholder.name));
  }
}

}  // namespace

// Other doubled braces, such as those of `{{1, 2}, {3, 4}}`, are the language's own.
std::vector<Placeholder> findPlaceholders(std::string_view text) {
  const auto inName = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) ||
           std::string_view("_.[]").find(c) != std::string_view::npos;
  };
  std::vector<Placeholder> found;
  for (size_t start = 0; (start = text.find("{{", start)) != std::string_view::npos; ++start) {
    const size_t end = text.find_first_of("{}\n", start + 2);
    if (end == std::string_view::npos || text.substr(end, 2) != "}}") continue;
    const std::string_view inside = text.substr(start + 2, end - start - 2),
                           name = inside.substr(0, inside.find('='));
    if (!isName(name.substr(0, 1)) || !std::ranges::all_of(name, inName)) continue;
    found.push_back({start, end + 2, std::string(name)});
    if (name.size() < inside.size()) found.back().fallback = inside.substr(name.size() + 1);
  }
  return found;
}

Source::Source(const Handwritten& kernel, const Device& device, const Schedule& schedule,
               const HandwrittenOptions& options, std::string fileName)
    : kernel_(kernel), fileName_(std::move(fileName)), group_(kernel.group) {
  const std::vector<Placeholder> placeholders = findPlaceholders(kernel.text);
  if (group_.empty() && (kernel.language == Language::Triton ||
                         std::ranges::count(placeholders, kWorkGroup, &Placeholder::name) > 0)) {
    group_.assign(kernel.grid.size(), 1);
    group_[0] = usualWorkGroup(kernel, device, schedule);
  }
  Values values = builtInValues(kernel, device, schedule, xirrt::countOf(group_));
  for (const auto& [name, value] : options.defines) {
    if (!values.emplace(name, value).second)
      fail({},
           fmt::format("-D cannot set '{}', which comes from the program or the schedule", excerpt(name)));
  }
  for (const Placeholder& placeholder : placeholders) {
    if (placeholder.fallback) values.emplace(placeholder.name, *placeholder.fallback);
  }
  size_t done = 0;
  for (const auto& [start, end, name, fallback] : placeholders) {
    const auto value = values.find(name);
    if (value == values.end()) throw Error(describeWritten(start, unknownPlaceholder(name, values)));
    text_.append(kernel.text, done, start - done);
    filled_.push_back({text_.size(), text_.size() + value->second.size(), start, done = end});
    text_ += value->second;
  }
  text_.append(kernel.text, done);
}

std::optional<size_t> Source::offsetOf(int line, int column) const {
  size_t start = 0;
  for (int at = kernel_.position.line + 1; at < line && start < text_.size(); ++at)
    start = text_.find('\n', start) + 1;
  if (line <= kernel_.position.line || start >= text_.size()) return std::nullopt;
  return std::min(start + std::max(column, 1) - 1, text_.find('\n', start));
}

std::string Source::describe(std::optional<size_t> offset, std::string_view message,
                             std::string_view severity) const {
  if (!offset) {
    return fmt::format("{}:{}:{}: {}: kernel %{}: {}", fileName_, kernel_.position.line,
                       kernel_.position.column, severity, kernel_.results()[0].name, message);
  }
  size_t written = *offset;
  for (const Filled& piece : filled_) {
    if (piece.start <= *offset)
      written = *offset < piece.end ? piece.writtenStart : piece.writtenEnd + *offset - piece.end;
  }
  return describeWritten(std::min(written, kernel_.text.size()), message, severity);
}

std::string Source::describeWritten(size_t offset, std::string_view message,
                                    std::string_view severity) const {
  return formatDiagnostic(fileName_, kernel_.text, offset, message, severity, kernel_.position.line + 1);
}

std::string describe(const Handwritten::Parameter& parameter) {
  return fmt::format("the {} %{}, which is {}", parameter.role == Role::Operand ? "operand" : "result",
                     parameter.name, parameter.type.str());
}

std::string listParameters(const Handwritten& kernel) {
  std::vector<std::string_view> names;
  for (const Handwritten::Parameter& parameter : kernel.parameters) names.emplace_back(parameter.name);
  return fmt::format("{} (%{})", names.size(), fmt::join(names, " %"));
}

std::string_view typeNameIn(Language language, Scalar scalar) {
  using Names = std::array<std::string_view, 5>;
  static constexpr std::array kNames = {Names{"uchar", "int", "long", "float", "double"},
                                        Names{"u32", "i32", "i64", "f32", "f64"},
                                        Names{"tl.int1", "tl.int32", "tl.int64", "tl.float32", "tl.float64"}};
  return kNames[static_cast<size_t>(language)][static_cast<size_t>(scalar)];
}

}  // namespace handwritten

void checkDefines(const Program& program, const HandwrittenOptions& options) {
  if (options.defines.empty()) return;
  std::set<std::string> names;
  handwritten::collectNames(program, names);
  const std::vector<std::string_view> known(names.begin(), names.end());
  for (const auto& [name, value] : options.defines) {
    if (!names.contains(name))
      throw Error(
          fmt::format("no kernel has the placeholder '{}'{}", excerpt(name), suggestNearest(name, known)));
    if (value.find('\n') != std::string::npos)
      throw Error(fmt::format("the value of the placeholder '{}' must be one line", excerpt(name)));
  }
}

}  // namespace xir
