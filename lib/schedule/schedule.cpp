#include "xir/schedule/schedule.h"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <filesystem>
#include <functional>

#include "xir/ir/diagnostic.h"
#include "xirrt/encoding.h"
#include "xirrt/error.h"
#include "xirrt/file.h"
#include "xirrt/suggest.h"

namespace xir {
namespace {

const std::map<std::string, std::string_view>& builtInFiles() {
  static const std::map<std::string, std::string_view> files = {
#include "built_in_schedules.inc"
  };
  return files;
}

/// A value that its key cannot take. Whoever knows where it was written adds that.
struct BadValue {
  std::string wanted;
};

/// A key, bound to the field that holds its value. One table of these serves reading and writing.
struct Key {
  std::function<void(const toml::node&)> set;
  std::string spelling;  ///< Of the value that the field had when it was bound.
};
using Keys = std::map<std::string, Key>;

template <class T>
Key oneOf(T& field, const std::vector<std::pair<std::string, T>>& options) {
  std::vector<std::string> spellings;
  std::string spelling;
  for (const auto& [name, value] : options) {
    spellings.push_back('"' + name + '"');
    if (value == field) spelling = spellings.back();
  }
  const auto set = [=, &field](const toml::node& node) {
    for (const auto& [name, value] : options) {
      if (node.value_exact<std::string>() != name) continue;
      field = value;
      return;
    }
    throw BadValue{fmt::format("{}", fmt::join(spellings, " or "))};
  };
  return {set, spelling};
}

Key whole(int64_t& field, int64_t least, int64_t most, bool powerOfTwo = false) {
  const auto set = [=, &field](const toml::node& node) {
    const int64_t value = node.value_exact<int64_t>().value_or(-1);
    if (value < least || value > most || (powerOfTwo && std::popcount(uint64_t(value)) > 1)) {
      throw BadValue{
          fmt::format("{} from {} to {}", powerOfTwo ? "a power of two" : "a whole number", least, most)};
    }
    field = value;
  };
  return {set, fmt::to_string(field)};
}

Key rate(double& field) {
  const auto set = [&field](const toml::node& node) {
    field = node.value<double>().value_or(0);
    if (!(field > 0 && field < 1e12)) throw BadValue{"a positive number"};
  };
  return {set, fmt::to_string(field)};
}

Key flag(bool& field) {
  const auto set = [&field](const toml::node& node) {
    if (!node.is_boolean()) throw BadValue{"true or false"};
    field = node.value_or(false);
  };
  return {set, fmt::to_string(field)};
}

constexpr int64_t kMostLanes = 1 << 16;

Keys keysOf(Schedule& schedule) {
  std::vector<std::pair<std::string, Order>> orders;
  orders.reserve(xirrt::kOrderNames.size());
  for (const std::string_view name : xirrt::kOrderNames) orders.emplace_back(name, Order(orders.size()));
  const Key note{[](const toml::node&) {}};
  return {{"device", note},
          {"tested", note},
          {"float", oneOf(schedule.floatsToF32, {{"f32", true}, {"f64", false}})},
          {"int", oneOf(schedule.integersToI32, {{"i32", true}, {"i64", false}})},
          {"order", oneOf(schedule.order, orders)},
          {"work_group", whole(schedule.workGroup, 1, kMostLanes, true)},
          {"tile", whole(schedule.tile, 0, kMostLanes, true)}};
}

/// How a target spells its kernels is fixed, since the runtime picks targets by name.
Keys keysOf(Device& device, bool builtIn = false) {
  Keys keys = {{"units", whole(device.units, 1, 1 << 16)},
               {"lanes_per_unit", whole(device.lanesPerUnit, 1, kMostLanes)},
               {"work_group", whole(device.workGroup, 1, 1024, true)},
               {"max_work_group", whole(device.maxWorkGroup, 1, 1024, true)},
               {"local_bytes", whole(device.localBytes, 16384, 1 << 20)},
               {"access_bytes", whole(device.accessBytes, 0, 16, true)},
               {"accumulators", whole(device.accumulators, 1, 128)},
               {"gigabytes_per_second", rate(device.gigabytesPerSecond)},
               {"gigaops_per_second", rate(device.gigaopsPerSecond)},
               {"latency_microseconds", rate(device.latencyMicroseconds)},
               {"launch_microseconds", rate(device.launchMicroseconds)}};
  std::vector<std::pair<std::string, MatrixUnit>> units = {{"none", MatrixUnit::None}};
  if (!device.simd && !device.wgsl) units.emplace_back("emulated", MatrixUnit::Emulated);
  if (builtIn || device.ptx) units.emplace_back("warp", MatrixUnit::Warp);
  if (builtIn || device.matrix == MatrixUnit::WarpGroup)
    units.emplace_back("warp-group", MatrixUnit::WarpGroup);
  keys["matrix"] = oneOf(device.matrix, units);
  if (builtIn || !device.ptx) keys["lanes"] = whole(device.lanes, 1, device.simd ? 16 : 128, true);
  if (builtIn || device.simd) keys["register_lanes"] = whole(device.registerLanes, 1, 16, true);
  if (builtIn || device.wgsl) keys["buffers"] = whole(device.buffers, 4, 64);
  if (builtIn)
    keys.insert({{"simd", flag(device.simd)}, {"ptx", flag(device.ptx)}, {"wgsl", flag(device.wgsl)}});
  return keys;
}

Keys keysOf(KernelChoice& choice) {
  return {{"work_group", whole(choice.workGroup, 0, kMostLanes, true)},
          {"team", whole(choice.team, 0, kMostLanes, true)},
          {"rows_per_lane", whole(choice.rowsPerLane, 0, 16)},
          {"vector", whole(choice.vector, 0, 4, true)},
          {"split", whole(choice.split, 0, 1 << 20)},
          {"chunk", whole(choice.chunk, 0, 128, true)},
          {"columns", whole(choice.columns, 0, 128)},
          {"resident", whole(choice.resident, 0, 8)},
          {"steps", whole(choice.steps, 0, 32)}};
}

/// A line for each key on which `given` differs from `usual`.
template <class T>
std::vector<std::string> differences(T given, T usual) {
  const Keys defaults = keysOf(usual);
  std::vector<std::string> lines;
  for (const auto& [name, key] : keysOf(given)) {
    if (key.spelling != defaults.at(name).spelling) lines.push_back(name + " = " + key.spelling);
  }
  return lines;
}

constexpr size_t kMostBytes = size_t{16} << 20;
constexpr int kMostDots = 64;

class Reader {
 public:
  Reader(std::string_view text, std::string fileName)
      : text_(xirrt::sourceText(fileName, text)), fileName_(std::move(fileName)) {
    checkDots();
    try {
      root_ = toml::parse(text_);
    } catch (const toml::parse_error& error) {
      fail(error.source(), std::string(error.description()));
    }
  }

  void readBuiltIn(std::vector<Device>& devices) const {
    forEachSection(*root_.get("target"), [&](const toml::key& name, const toml::table& table) {
      read(table, keysOf(devices.emplace_back(Device{.name = std::string(name.str())}), true));
    });
  }

  void read(Schedule& schedule) const {
    Keys keys = keysOf(schedule);
    keys["target"].set = [&](const toml::node& node) {
      forEachSection(node, [&](const toml::key& name, const toml::table& table) {
        std::vector<std::string> names;
        for (Device& device : schedule.devices) {
          if (device.name == name.str()) return read(table, keysOf(device));
          names.push_back(device.name);
        }
        failUnknown("target", name, names);
      });
    };
    keys["kernel"].set = [&](const toml::node& node) {
      forEachSection(node, [&](const toml::key& name, const toml::table& table) {
        read(table, keysOf(schedule.kernels[std::string(name.str())]));
      });
    };
    read(root_, keys);
  }

 private:
  /// toml++ bounds the nesting of values, but recurs into each part of a dotted key. A row of dots is no key.
  void checkDots() const {
    int dots = 0;
    for (size_t at = 1; at < text_.size(); ++at) {
      dots = text_[at] == '\n' ? 0 : dots + (text_[at] == '.' && text_[at - 1] != '.');
      if (dots > kMostDots)
        throw xirrt::Error(formatDiagnostic(fileName_, text_, at,
                                            fmt::format("a line may have at most {} dots", kMostDots)));
    }
  }

  void forEachSection(const toml::node& node,
                      const std::function<void(const toml::key&, const toml::table&)>& visit) const {
    if (!node.is_table()) throw BadValue{"a heading, followed by a dot and a name"};
    for (const auto& [name, section] : *node.as_table()) {
      if (!section.is_table())
        fail(name.source(), fmt::format("`{}` must stand under a heading that names a target or a value",
                                        excerpt(name.str())));
      visit(name, *section.as_table());
    }
  }

  void read(const toml::table& table, const Keys& keys) const {
    for (const auto& [key, node] : table) {
      const auto found = keys.find(std::string(key.str()));
      if (found == keys.end()) {
        std::vector<std::string> names;
        for (const auto& known : keys) names.push_back(known.first);
        failUnknown("key", key, names);
      }
      try {
        found->second.set(node);
      } catch (const BadValue& bad) {
        fail(node.source(), fmt::format("`{}` must be {}", key.str(), bad.wanted));
      }
    }
  }

  [[noreturn]] void failUnknown(std::string_view what, const toml::key& key,
                                const std::vector<std::string>& names) const {
    const auto nearest = xirrt::nearestName(key.str(), names);
    fail(key.source(), fmt::format("unknown {} `{}`; {}", what, excerpt(key.str()),
                                   nearest ? fmt::format("did you mean `{}`?", *nearest)
                                           : fmt::format("the choices are {}", fmt::join(names, ", "))));
  }

  [[noreturn]] void fail(const toml::source_region& where, const std::string& message) const {
    size_t offset = 0;
    for (unsigned line = 1; line < where.begin.line; ++line)
      offset = std::min(text_.find('\n', offset), text_.size() - 1) + 1;
    for (unsigned column = 1; column < where.begin.column && offset < text_.size(); ++column) {
      offset += std::max<size_t>(1, characterSize(std::string_view(text_).substr(offset)));
    }
    throw xirrt::Error(formatDiagnostic(fileName_, text_, offset, message));
  }

  std::string text_;
  std::string fileName_;
  toml::table root_;
};

constexpr const char* kTargetsFile = "targets";

}  // namespace

std::vector<Device> Schedule::builtInDevices() {
  std::vector<Device> devices;
  Reader(builtInFiles().at(kTargetsFile), kTargetsFile).readBuiltIn(devices);
  return devices;
}

const Device* Schedule::deviceNamed(const std::string& name) const {
  const auto device = std::ranges::find(devices, name, &Device::name);
  return device == devices.end() ? nullptr : &*device;
}

KernelChoice Schedule::choiceFor(const std::string& value) const {
  auto choice = kernels.find(value);
  if (choice == kernels.end()) choice = kernels.find("*");
  KernelChoice result = choice == kernels.end() ? KernelChoice() : choice->second;
  if (result.workGroup == 0) result.workGroup = workGroup;
  return result;
}

void Schedule::set(const std::string& key, const std::string& value) {
  const auto setter = keysOf(*this).at(key).set;
  int64_t number = 0;
  try {
    const auto [end, fault] = std::from_chars(value.data(), value.data() + value.size(), number);
    const bool numeric = fault == std::errc() && end == value.data() + value.size();
    numeric ? setter(toml::value(number)) : setter(toml::value(value));
  } catch (const BadValue& bad) {
    throw xirrt::Error("must be " + bad.wanted);
  }
}

Schedule parseSchedule(std::string_view text, const std::string& fileName) {
  Schedule schedule;
  Reader(text, fileName).read(schedule);
  return schedule;
}

Schedule loadSchedule(const std::string& fileOrName) {
  if (std::error_code unreadable; std::filesystem::exists(fileOrName, unreadable) || unreadable)
    return parseSchedule(xirrt::readFile(fileOrName, kMostBytes), fileOrName);
  std::vector<std::string> presets;
  for (const auto& [name, text] : builtInFiles()) {
    if (name == kTargetsFile) continue;
    if (name == fileOrName) return parseSchedule(text, name);
    presets.push_back(name);
  }
  throw xirrt::Error(fmt::format("there is no schedule file or preset `{}`; the presets are {}", fileOrName,
                                 fmt::join(presets, ", ")));
}

std::string preambleOf(const Schedule& schedule) {
  const Schedule usual;
  std::string text;
  for (const std::string& line : differences(schedule, usual)) text += line + '\n';
  for (const Device& device : schedule.devices) {
    if (const auto lines = differences(device, *usual.deviceNamed(device.name)); !lines.empty())
      text += fmt::format("\n[target.{}]\n{}\n", device.name, fmt::join(lines, "\n"));
  }
  return text;
}

std::vector<std::string> linesOf(const KernelChoice& choice) { return differences(choice, {}); }

}  // namespace xir
