#include "xirrt/ports.h"

#include <fmt/format.h>

#include <algorithm>

#include "xirrt/convert.h"
#include "xirrt/suggest.h"

namespace xirrt {
namespace {

const Target& targetOf(const Bundle& bundle, std::string_view name) {
  for (const Target& target : bundle.manifest.targets)
    if (target.name == name || name.empty() || name == "interp") return target;
  throw Error(fmt::format("the bundle has no target '{}'", name));
}

}  // namespace

int findPort(std::span<const Port> ports, std::string_view key, std::string_view what) {
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const Port& port : ports) names.push_back(port.name);
  return findKey(key, names, what);
}

const Port& portAt(std::span<const Port> ports, int index, std::string_view what) {
  if (index >= 0 && index < std::ssize(ports)) return ports[index];
  throw Error(fmt::format("there is no {} {}; the program has {}", what, int64_t{index} + 1, ports.size()));
}

Array fitInput(const Array& array, const Type& want, const std::string& name) {
  if (array.type() == want) return array;
  const std::string mismatch =
      fmt::format("input %{} is {}, but the array is {}", name, want.str(), array.type().str());
  if (array.type().shape != want.shape) throw Error(mismatch);
  return convertItems(array, want.scalar, mismatch);
}

void bindConverted(Session& session, int input, const Array& array, Binding binding) {
  const Port& port = portAt(session.manifest().inputs, input, "input");
  if (array.type() == port.type) return session.bind(input, array, binding);
  session.bind(input, fitInput(array, port.type, port.name), Binding::Share);
}

std::string planOf(const Bundle& bundle, std::string_view target) {
  const std::string& file = targetOf(bundle, target).plan;
  return file.empty() ? "" : bundle.files.at(file);
}

std::string kernelsOf(const Bundle& bundle, std::string_view target) {
  std::string text;
  for (const Module& module : targetOf(bundle, target).modules)
    if (const std::string& file = module.source.empty() ? module.binary : module.source; !file.empty())
      text += bundle.files.at(file);
  return text;
}

}  // namespace xirrt
