#include "workbench.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <sstream>
#include <utility>

#include "xir/ir/parser.h"
#include "xirrt/array_file.h"
#include "xirrt/convert.h"
#include "xirrt/ports.h"

namespace xir {
namespace {

/// Each may hold memory on a device.
constexpr size_t kMostSpecialisers = 16;

std::vector<std::string> wordsOf(const std::string& text) {
  std::vector<std::string> words;
  std::istringstream stream(text);
  for (std::string word; stream >> word;) words.push_back(word);
  return words;
}

std::vector<std::string> parametersOf(const std::string& function) {
  const size_t open = function.find('{'), arrow = std::min(function.find("->"), function.find("→"));
  if (open < arrow && arrow != std::string::npos) {
    const std::string head = function.substr(open + 1, arrow - open - 1);
    if (head.find_first_of("@(,{") == std::string::npos && !wordsOf(head).empty()) return wordsOf(head);
  }
  throw Error("the function must name the arrays that it takes, as `{ x -> ... }` or `{ x w -> ... }` do");
}

/// The file's imports that the function uses. The others, such as this extension's facade, need not compile.
std::string importsOf(const std::string& file, const std::string& function) {
  std::error_code missing;
  if (!std::filesystem::is_regular_file(file, missing)) return "";
  std::string imports;
  std::istringstream lines(xirrt::readFile(file));
  // Lines keep their numbers, for messages.
  for (std::string line; std::getline(lines, line); imports += '\n') {
    const size_t open = line.find_first_not_of(" \t\xEF\xBB\xBF"), close = line.find(":\"");
    if (close == std::string::npos || line[open] != '"' || line.find("u_se<") == std::string::npos) continue;
    const size_t end = line.find('"', line.find('"', close + 2) + 1);
    const std::string alias = line.substr(open + 1, close - open);
    for (size_t at = function.find(alias); at != std::string::npos; at = function.find(alias, at + 1)) {
      if (at > 0 && std::isalnum(static_cast<unsigned char>(function[at - 1]))) continue;
      imports += line.substr(open, end + 1 - open);
      break;
    }
  }
  return imports;
}

}  // namespace

int64_t Workbench::begin(xetal::Source source, std::vector<Input> inputs) {
  source_ = std::move(source);
  inputs_ = std::move(inputs);
  session_.reset();
  outputs_.clear();
  return std::ssize(inputs_);
}

int64_t Workbench::load(const std::string& text) {
  const std::string name = "<program>";
  const Program program = parse(text, name);
  std::vector<Input> inputs;
  inputs.reserve(program.inputs.size());
  for (const ValueId id : program.inputs)
    inputs.push_back({program.values[id].name, program.values[id].type});
  return begin({.text = text, .name = name}, std::move(inputs));
}

int64_t Workbench::lower(const std::string& function, const std::string& place) {
  const size_t bar = place.rfind('|');
  const std::string file = place.substr(0, bar);
  const std::vector<std::string> names = parametersOf(function);
  std::vector<std::string> kinds = wordsOf(bar == std::string::npos ? "" : place.substr(bar + 1));
  if (kinds.empty()) kinds.assign(names.size(), "float");
  if (kinds.size() != names.size() ||
      std::ranges::count(kinds, "float") + std::ranges::count(kinds, "int") != std::ssize(kinds)) {
    throw Error(fmt::format("the kinds are `{}`, but the function needs `float` or `int` for each of `{}`",
                            fmt::join(kinds, " "), fmt::join(names, " ")));
  }
  std::vector<Input> inputs;
  for (size_t i = 0; i < names.size(); ++i)
    inputs.push_back({names[i], {kinds[i] == "int" ? Scalar::I64 : Scalar::F64}});
  return begin({.text = importsOf(file, function), .name = file, .function = function}, std::move(inputs));
}

Workbench::Input& Workbench::inputAt(int64_t number) {
  if (!source_) throw Error("no program is loaded");
  if (number >= 1 && number <= std::ssize(inputs_)) return inputs_[number - 1];
  throw Error(fmt::format("there is no input {}; the program has {}", number, inputs_.size()));
}

void Workbench::bind(int64_t input, const Array& array) {
  Input& bound = inputAt(input);
  Type want = bound.type;
  if (isFunction()) want.shape = array.type().shape;
  const bool single = array.type().shape.empty() && want.count() == 1;
  bound.value = xirrt::fitInput(single ? array.reshaped(want.shape) : array, want, bound.name);
  bound.uploaded = false;
}

void Workbench::bindFile(int64_t input, const std::string& path) {
  Input& bound = inputAt(input);
  if (isFunction()) throw Error("a function's argument has no shape to read a file by; bind an array");
  // The file may change before the run.
  bound.value = xirrt::copyOf(xirrt::decodeArray(xirrt::mapFile(path), path, bound.type, bound.name));
  bound.uploaded = false;
}

void Workbench::schedule(const std::string& toml) {
  parseSchedule(toml, "<schedule>");
  schedule_ = toml;
}

Specialiser& Workbench::specialiserFor(const std::string& device) {
  std::vector<std::string> key = {source_->function, source_->text, source_->name, schedule_, device};
  const auto found =
      std::ranges::find_if(specialisers_, [&](const auto& entry) { return entry.first == key; });
  if (found != specialisers_.end()) {
    std::rotate(specialisers_.begin(), found, found + 1);
  } else {
    if (specialisers_.size() == kMostSpecialisers) specialisers_.pop_back();
    Request request{*source_, isFunction(), {.schedule = parseSchedule(schedule_, "<schedule>")}};
    specialisers_.emplace_front(std::move(key), Specialiser(std::move(request), xirrt::findDevice(device)));
  }
  return specialisers_.front().second;
}

int64_t Workbench::run(int64_t device, bool uploadAll) {
  if (!source_) throw Error("no program is loaded");
  outputs_.clear();
  std::vector<Type> types;
  for (const Input& input : inputs_) {
    if (!input.value) throw Error(fmt::format("input %{} is not bound", input.name));
    if (isFunction()) types.push_back(input.value->type());
  }
  const auto session =
      specialiserFor(device < 0 ? "interp" : fmt::format("opencl:{}", device)).sessionFor(types);
  if (std::exchange(session_, session) != session || uploadAll)
    for (Input& input : inputs_) input.uploaded = false;
  for (int i = 0; i < std::ssize(inputs_); ++i) {
    if (!inputs_[i].uploaded) session->bind(i, *inputs_[i].value);
    inputs_[i].uploaded = true;
  }
  session->run();
  outputs_ = session->outputs();
  return std::ssize(outputs_);
}

Array Workbench::output(int64_t number) const {
  if (number >= 1 && number <= std::ssize(outputs_)) return outputs_[number - 1];
  throw Error(fmt::format("there is no output {}; the last run gave {}", number, outputs_.size()));
}

const xirrt::Session& Workbench::lastSession() const {
  if (!session_) throw Error("nothing has run yet");
  return *session_;
}

std::string Workbench::plan() const { return xirrt::planOf(lastSession().bundle(), lastSession().target()); }

std::string Workbench::kernels() const {
  return xirrt::kernelsOf(lastSession().bundle(), lastSession().target());
}

}  // namespace xir
