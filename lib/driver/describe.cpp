#include "describe.h"

#include <fmt/format.h>

#include "xir/ir/printer.h"
#include "xirrt/file.h"

namespace xir {
namespace {

/// A longer constant is kept as bytes, not as text.
constexpr int64_t kLongestPrinted = 1024;

xirrt::Port portOf(const Value& value, const Schedule& schedule) {
  Scalar onDevice = value.type.scalar;
  if (onDevice == Scalar::F64 && schedule.floatsToF32) onDevice = Scalar::F32;
  if (onDevice == Scalar::I64 && schedule.integersToI32) onDevice = Scalar::I32;
  return {value.name, value.type, onDevice};
}

}  // namespace

void describeProgram(xirrt::Bundle& bundle, Program program, const Schedule& schedule) {
  xirrt::Manifest& manifest = bundle.manifest;
  manifest.floatsNarrowed = schedule.floatsToF32;
  manifest.integersNarrowed = schedule.integersToI32;
  manifest.order = schedule.order;
  for (const ValueId id : program.inputs) manifest.inputs.push_back(portOf(program.values[id], schedule));
  for (const ValueId id : program.outputs) manifest.outputs.push_back(portOf(program.values[id], schedule));
  program.inputs.clear();
  for (ValueId id = 0; id < ValueId(program.values.size()); ++id) {
    Value& value = program.values[id];
    if (value.op == Op::Const && value.items.type().count() > kLongestPrinted) {
      manifest.frozen.push_back(
          {int(program.inputs.size()), value.type, keepBytes(bundle, xirrt::asChars(value.items.bytes()))});
      value.op = Op::Input;
    }
    if (value.op == Op::Input) program.inputs.push_back(id);
  }
  manifest.program = "program.xir";
  bundle.files[manifest.program] = print(program);
}

std::string keepBytes(xirrt::Bundle& bundle, std::string_view bytes) {
  for (size_t hash = std::hash<std::string_view>()(bytes);; ++hash) {
    const auto [file, fresh] = bundle.files.try_emplace(fmt::format("constants/{:016x}.bin", hash), bytes);
    if (fresh || file->second == bytes) return file->first;
  }
}

}  // namespace xir
