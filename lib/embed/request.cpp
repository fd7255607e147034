#include "xir/embed/request.h"

#include <fmt/format.h>

#include <algorithm>

#include "xir/ir/parser.h"
#include "xirrt/suggest.h"

namespace xir {
namespace {

/// Each holds memory on the device, and opening one again costs no compilation.
constexpr size_t kMostOpenSessions = 8;

void checkTargets(const CompileOptions& options) {
  std::vector<std::string> known;
  for (const Device& device : options.schedule.devices) known.push_back(device.name);
  for (const std::string& name : options.targets)
    if (!options.schedule.deviceNamed(name))
      throw Error(fmt::format("there is no target '{}'; the targets are {}", name, fmt::join(known, ", ")));
}

}  // namespace

std::map<int, Array> frozenInputs(const Program& program, std::span<const Freeze> freezes) {
  std::vector<std::string> names;
  names.reserve(program.inputs.size());
  for (const ValueId id : program.inputs) names.push_back(program.values[id].name);
  std::map<int, Array> frozen;
  for (const auto& [key, read] : freezes) {
    const int input = xirrt::findKey(key, names, "input");
    if (frozen.contains(input)) throw Error(fmt::format("the input %{} is bound twice", names[input]));
    frozen[input] = read(program.values[program.inputs[input]].type, names[input]);
  }
  return frozen;
}

void setKey(Schedule& schedule, const std::string& key, const std::string& value) {
  try {
    schedule.set(key, value);
  } catch (const std::out_of_range&) {
    throw Error(fmt::format("a schedule has no key `{}`", key));
  } catch (const Error& fault) {
    throw Error(fmt::format("`{}` {}", key, fault.what()));
  }
}

xirrt::Bundle compile(const Request& request) {
  const xetal::Source& source = request.source;
  if (!request.isXetal && !(source.function.empty() && source.parameters.empty()))
    throw Error("only X_eTaL has functions and parameters");
  checkTargets(request.options);
  const Program program = request.isXetal ? xetal::translate(source) : parse(source.text, source.name);
  CompileOptions options = request.options;
  options.sourceName = source.name.substr(source.name.rfind('/') + 1);
  options.frozen = frozenInputs(program, request.freezes);
  return compile(program, options);
}

Specialiser::Specialiser(Request request, xirrt::Device device)
    : request_(std::move(request)), device_(std::move(device)) {
  // Which of its targets suits an NVIDIA GPU depends on the program. Other devices take their first as
  // source.
  const std::string best = device_.targets.empty() ? "gpu" : device_.targets.front();
  if (best.starts_with("nvidia-")) return;
  request_.options.targets = {best};
  request_.options.spirv = false;
}

std::shared_ptr<xirrt::Session> Specialiser::sessionFor(std::span<const Type> types) {
  const auto found =
      std::ranges::find_if(open_, [&](const Open& open) { return std::ranges::equal(open.types, types); });
  if (found != open_.end()) {
    std::rotate(open_.begin(), found, found + 1);
  } else {
    if (open_.size() == kMostOpenSessions) open_.pop_back();
    open_.push_front(
        {{types.begin(), types.end()}, std::make_shared<xirrt::Session>(bundleFor(types), device_)});
  }
  return open_.front().session;
}

std::shared_ptr<const xirrt::Bundle> Specialiser::bundleFor(std::span<const Type> types) {
  std::string key;
  for (const Type& type : types) key += type.str();
  if (const auto known = bundles_.find(key); known != bundles_.end()) return known->second;
  request_.source.parameters.clear();
  for (const Type& type : types)
    request_.source.parameters.push_back(
        {fmt::format("argument{}", request_.source.parameters.size() + 1), type});
  auto bundle = std::make_shared<const xirrt::Bundle>(compile(request_));
  return bundles_[key] = std::move(bundle);
}

}  // namespace xir
