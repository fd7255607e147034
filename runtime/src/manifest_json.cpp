#include "manifest_json.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <type_traits>
#include <utility>

#include "xirrt/error.h"

namespace xirrt {
namespace {

using Json = nlohmann::json;

/// Well above the language's nesting of regions, at three levels for each loop. It bounds every walk over
/// steps.
constexpr size_t kMaxDepth = 200;

// The schema: each type's members under their JSON names, for the writer and the reader alike.
// clang-format off
void members(Type& t, auto f) { f("scalar", t.scalar); f("shape", t.shape); }
void members(Port& p, auto f) { f("name", p.name); f("type", p.type); f("device_scalar", p.deviceScalar); }
void members(FrozenInput& i, auto f) { f("position", i.position); f("type", i.type); f("file", i.file); }
void members(Buffer& b, auto f) { f("kind", b.kind); f("bytes", b.bytes); f("input", b.input); f("file", b.file); }
void members(Kernel& k, auto f) {
  f("name", k.name); f("module", k.module); f("work_group", k.workGroup); f("local_bytes", k.localBytes);
}
void members(Argument& a, auto f) { f("kind", a.kind); f("index", a.index); f("written", a.written); }
void members(Launch& l, auto f) {
  f("kernel", l.kernel); f("groups", l.groups); f("arguments", l.arguments);
  f("label", l.label); f("bytes", l.bytes); f("flops", l.flops);
  f("fp64", l.fp64); f("matrix_unit", l.matrixUnit); f("value", l.value);
  f("grid", l.grid); f("group", l.group); f("site", l.site);
}
void members(Copy& c, auto f) {
  f("from", c.from); f("to", c.to); f("bytes", c.bytes); f("from_offset", c.fromOffset); f("to_offset", c.toOffset);
}
void members(Carry& c, auto f) {
  f("initial", c.initial); f("current", c.current); f("next", c.next);
  f("result", c.result); f("spare", c.spare); f("bytes", c.bytes);
}
void members(TripCount& t, auto f) { f("buffer", t.buffer); f("scalar", t.scalar); f("count", t.count); }
void members(Level& l, auto f) { f("site", l.site); f("items", l.items); }
void members(Loop& l, auto f) {
  f("trips", l.trips); f("dynamic_trips", l.dynamicTrips); f("carry", l.carry); f("body", l.body); f("path", l.path);
}
void members(Step& s, auto f) { f("launch", s.launch); f("loop", s.loop); f("copy", s.copy); }
void members(Module& m, auto f) {
  f("source", m.source); f("spirv", m.spirv); f("binary", m.binary); f("handwritten", m.handwritten);
}
void members(Target& t, auto f) {
  f("name", t.name); f("needs_fp64", t.needsFp64); f("modules", t.modules); f("kernels", t.kernels);
  f("buffers", t.buffers); f("steps", t.steps); f("outputs", t.outputs); f("plan", t.plan);
  f("uses_matrix_unit", t.usesMatrixUnit); f("open_loops", t.openLoops); f("alignment", t.alignment);
}
void members(Choice& c, auto f) { f("value", c.value); f("settings", c.settings); }
void members(Candidate& c, auto f) { f("choices", c.choices); f("regroups", c.regroups); f("target", c.target); }
void members(Tuning& t, auto f) { f("preamble", t.preamble); f("given", t.given); f("candidates", t.candidates); }
void members(Site& s, auto f) {
  f("kind", s.kind); f("numbers", s.numbers); f("message", s.message); f("after_value", s.afterValue);
}
void members(Manifest& m, auto f) {
  f("format", m.format); f("source", m.source); f("inputs", m.inputs); f("outputs", m.outputs);
  f("program", m.program); f("frozen", m.frozen); f("sites", m.sites); f("targets", m.targets);
  f("floats_narrowed", m.floatsNarrowed); f("integers_narrowed", m.integersNarrowed); f("order", m.order);
  f("tuning", m.tuning);
}
// clang-format on

auto namesOf(Scalar /*tag*/) {
  return std::array{nameOf(Scalar::Bool), nameOf(Scalar::I32), nameOf(Scalar::I64), nameOf(Scalar::F32),
                    nameOf(Scalar::F64)};
}
auto namesOf(Buffer::Kind /*tag*/) {
  return std::array{"input", "constant", "scratch", "status", "alias", "memo"};
}
auto namesOf(Argument::Kind /*tag*/) { return std::array{"buffer", "counter"}; }
auto namesOf(Site::Kind /*tag*/) { return std::array{"region", "check"}; }
auto namesOf(Order /*tag*/) { return kOrderNames; }

template <class T, template <class...> class Template>
constexpr bool kIs = false;
template <template <class...> class Template, class... Arguments>
constexpr bool kIs<Template<Arguments...>, Template> = true;

/// Takes a mutable value only so as to share `members` with the reader.
template <class T>
Json toJson(T& value) {
  if constexpr (std::is_enum_v<T>) {
    return namesOf(value)[static_cast<size_t>(value)];
  } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    return value;
  } else if constexpr (kIs<T, std::optional>) {
    return value ? toJson(*value) : Json();
  } else if constexpr (kIs<T, std::vector>) {
    Json list = Json::array();
    for (auto& element : value) list.push_back(toJson(element));
    return list;
  } else {
    Json object = Json::object();
    members(value, [&](const char* key, auto& member) {
      if (Json json = toJson(member); !json.is_null()) object[key] = std::move(json);
    });
    return object;
  }
}

/// Reads values strictly, and names the place of a fault as a JSON pointer.
class Reader {
 public:
  template <class T>
  void read(const Json& json, T& value) {
    if constexpr (std::is_enum_v<T>) {
      const auto names = namesOf(value);
      const auto found = std::ranges::find_if(names, [&](std::string_view name) { return json == name; });
      if (found == names.end()) require(false, fmt::format("one of {}", fmt::join(names, ", ")));
      value = static_cast<T>(found - names.begin());
    } else if constexpr (std::is_same_v<T, bool>) {
      require(json.is_boolean(), "true or false");
      json.get_to(value);
    } else if constexpr (std::is_integral_v<T>) {
      require(json.is_number_unsigned() ? std::in_range<T>(json.get<uint64_t>())
                                        : json.is_number_integer() && std::in_range<T>(json.get<int64_t>()),
              "an integer in range");
      json.get_to(value);
    } else if constexpr (std::is_floating_point_v<T>) {
      require(json.is_number(), "a number");
      json.get_to(value);
    } else if constexpr (std::is_same_v<T, std::string>) {
      require(json.is_string(), "a string");
      json.get_to(value);
    } else if constexpr (kIs<T, std::optional>) {
      if (!json.is_null()) read(json, value.emplace());
    } else if constexpr (kIs<T, std::vector>) {
      require(json.is_array(), "a list");
      for (size_t i = 0; i < json.size(); ++i) readAt(std::to_string(i), json[i], value.emplace_back());
    } else {
      require(json.is_object(), "an object");
      members(value, [&](const char* key, auto& member) { readMember(json, key, member); });
    }
  }

  template <class T>
  void readMember(const Json& object, const char* key, T& value) {
    static const Json kAbsent;
    const auto found = object.find(key);
    readAt(key, found == object.end() ? kAbsent : *found, value);
  }

 private:
  template <class T>
  void readAt(std::string key, const Json& json, T& value) {
    place_.push_back(std::move(key));
    if (place_.size() > kMaxDepth) throw Error("manifest.json: loops are nested too deeply");
    read(json, value);
    place_.pop_back();
  }

  void require(bool holds, std::string_view expected) const {
    if (!holds) throw Error(fmt::format("manifest.json: /{} must be {}", fmt::join(place_, "/"), expected));
  }

  std::vector<std::string> place_;
};

Json parse(std::string_view text) {
  try {
    return Json::parse(text);
  } catch (const Json::exception& fault) {
    throw Error(fmt::format("manifest.json: {}", fault.what()));
  }
}

}  // namespace

std::string encodeManifest(const Manifest& manifest) {
  Manifest copy = manifest;
  return toJson(copy).dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

Manifest decodeManifest(std::string_view text) {
  const Json json = parse(text);
  Manifest manifest;
  Reader reader;
  // First, since another format may differ in everything else.
  reader.readMember(json, "format", manifest.format);
  if (manifest.format != kBundleFormat) {
    throw Error(fmt::format("it has format {}, but this runtime reads format {}; compile the program again",
                            manifest.format, kBundleFormat));
  }
  reader.read(json, manifest);
  return manifest;
}

}  // namespace xirrt
