#include "xir/embed/header.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <set>

namespace xir {
namespace {

constexpr std::string_view kHeader = R"(/* Made by xirc. Link with libxirrt. */
#ifndef {name}_xirc_h
#define {name}_xirc_h

#include <xirrt.h>

{counts}
/* The bundle is in this function, so only a file that calls it, or {name}_open, holds a copy. */
static inline xirrt_status {name}_load(xirrt_program** program) {{
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Woverlength-strings"
  static const char bundle[] ={bytes};
#pragma GCC diagnostic pop
  return xirrt_load_memory(bundle, sizeof bundle - 1, program);
}}

/* A NULL `device` means "opencl:0". End the session with xirrt_close. */
static inline xirrt_status {name}_open(const char* device, xirrt_session** session) {{
  xirrt_program* program = NULL;
  xirrt_status status = {name}_load(&program);
  if (status == XIRRT_OK) status = xirrt_open(program, device, session);
  xirrt_free_program(program);
  return status;
}}

/* Runs once. A NULL input keeps the value that it has on the device, and a NULL output is not read. */
static inline xirrt_status {name}_run(
    xirrt_session* session{parameters}) {{
  xirrt_status status = XIRRT_OK;
{binds}  if (status == XIRRT_OK) status = xirrt_run(session, 1);
{reads}  return status;
}}

#endif
)";

bool isAlphanumeric(char c) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

std::string identifier(std::string_view text) {
  std::string name(text);
  std::ranges::replace_if(name, std::not_fn(isAlphanumeric), '_');
  return name;
}

/// Compilers read a string far faster than a list of numbers.
std::string stringLiteral(std::string_view bytes) {
  constexpr size_t kBytesPerLine = 32;
  std::string text;
  for (size_t start = 0; start < bytes.size(); start += kBytesPerLine) {
    text += "\n      \"";
    for (const char c : bytes.substr(start, kBytesPerLine)) {
      const auto digit = [&](int shift) {
        return static_cast<char>('0' + (static_cast<uint8_t>(c) >> shift & 7));
      };
      isAlphanumeric(c) ? text += c : text += {'\\', digit(6), digit(3), digit(0)};
    }
    text += '"';
  }
  return text;
}

/// The parts of the header that its ports make.
struct PortText {
  std::string counts, parameters, calls;
};

PortText describe(std::span<const xirrt::Port> ports, const std::string& program, bool inputs) {
  constexpr std::array kTypes = {"uint8_t", "int32_t", "int64_t", "float", "double"};
  constexpr std::array kScalars = {"BOOL", "I32", "I64", "F32", "F64"};
  PortText text;
  std::set<std::string> taken;
  for (size_t i = 0; i < ports.size(); ++i) {
    const xirrt::Type& type = ports[i].type;
    const auto scalar = static_cast<size_t>(type.scalar);
    std::string name = (inputs ? "in_" : "out_") + identifier(ports[i].name);
    while (!taken.insert(name).second) name += fmt::format("_{}", i + 1);
    const std::string count = fmt::format("{}_{}_count", program, name);
    text.counts += fmt::format("#define {} {} /* {} */\n", count, type.count(), type.str());
    text.parameters += fmt::format(",\n    {}{} {}[{}]", inputs ? "const " : "", kTypes[scalar], name,
                                   type.count() > 0 ? count : "");
    // An empty input must still be bound, and may well be NULL.
    text.calls += fmt::format(
        "  if (status == XIRRT_OK{}) status = xirrt_{}(session, {}, XIRRT_{}, {}, {});\n",
        type.count() > 0 ? " && " + name : "", inputs ? "bind" : "read", i, kScalars[scalar], name, count);
  }
  return text;
}

}  // namespace

std::string cHeader(const xirrt::Bundle& bundle, std::string_view name) {
  std::string program = identifier(name);
  if (program.empty() || program[0] <= '9' || program[0] == '_' || program == "xirrt")
    program.insert(0, "xir_");
  const PortText inputs = describe(bundle.manifest.inputs, program, true);
  const PortText outputs = describe(bundle.manifest.outputs, program, false);
  return fmt::format(fmt::runtime(kHeader), fmt::arg("name", program),
                     fmt::arg("counts", inputs.counts + outputs.counts),
                     fmt::arg("bytes", stringLiteral(xirrt::encodeBundle(bundle))),
                     fmt::arg("parameters", inputs.parameters + outputs.parameters),
                     fmt::arg("binds", inputs.calls), fmt::arg("reads", outputs.calls));
}

}  // namespace xir
