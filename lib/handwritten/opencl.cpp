#include <fmt/format.h>

#include <algorithm>

#include "source.h"
#include "xir/llvm/backend.h"
#include "xir/llvm/inspect.h"

namespace xir::handwritten {
namespace {

using backend::Inspection;

/// Integers may be signed or not.
bool holds(std::string_view item, Scalar scalar) {
  if (item.starts_with("unsigned ")) item.remove_prefix(item.find(' ') + 1);
  return item == (scalar == Scalar::Bool ? "char" : typeNameIn(Language::OpenCl, scalar));
}

void checkParameter(const Source& source, const Inspection::Parameter& found,
                    const Handwritten::Parameter& wanted) {
  const bool reads = wanted.role == Handwritten::Parameter::Role::Operand;
  if (!holds(found.item, wanted.type.scalar) || found.readOnly != reads) {
    source.fail(found.offset,
                fmt::format("this parameter takes {}, so it must be `global {}{} *`", describe(wanted),
                            reads ? "const " : "", typeNameIn(Language::OpenCl, wanted.type.scalar)));
  }
  if (found.width == 3) source.fail(found.offset, "vectors of 3 are padded, and arrays are not; use vload3");
  if (wanted.type.count() % found.width != 0)
    source.fail(found.offset, fmt::format("vectors of {} cannot hold {}", found.width, describe(wanted)));
}

/// Beyond what OpenCL promises, a driver may read the wrong items without a word.
void checkConstants(const Source& source, const Inspection::Kernel& found) {
  constexpr int64_t kMostConstants = 8, kMostConstantBytes = 64 << 10;
  int64_t count = 0, bytes = 0;
  for (size_t i = 0; i < found.parameters.size(); ++i) {
    if (!found.parameters[i].constant) continue;
    bytes += source.kernel().parameters[i].type.bytes();
    if (++count <= kMostConstants && bytes <= kMostConstantBytes) continue;
    source.fail(
        found.parameters[i].offset,
        fmt::format(
            "a device need take only {} `constant` parameters, of {} bytes in all; make this `global const`",
            kMostConstants, kMostConstantBytes));
  }
}

/// A driver compiles the text again, on a machine that lacks the file.
void refuseIncludes(const Source& source) {
  const std::string& text = source.text();
  for (size_t start = 0; start < text.size(); start = text.find('\n', start) + 1) {
    const size_t first = text.find_first_not_of(" \t", start);
    if (text[first] == '#' && text.compare(text.find_first_not_of(" \t", first + 1), 7, "include") == 0)
      source.fail(first, "a kernel cannot include files, since a bundle must hold all its code");
  }
}

}  // namespace

Entry checkOpenCl(const Source& source, const Device& device) {
  if (!backend::available())
    source.fail({}, "checking OpenCL needs Clang, and this xirc was built without LLVM");
  refuseIncludes(source);
  const Inspection inspection = backend::inspect(source.text(), device.ptx);
  std::vector<std::string> errors;
  for (const auto& [isNote, offset, text] : inspection.errors)
    errors.push_back(source.describe(offset, text, isNote ? "note" : "error"));
  if (!errors.empty()) throw Error(fmt::to_string(fmt::join(errors, "\n")));
  if (inspection.kernels.empty()) source.fail({}, "the text defines no `kernel void` function");
  if (inspection.kernels.size() > 1)
    source.fail(inspection.kernels[1].offset, "the text may define only one kernel");

  const Inspection::Kernel& found = inspection.kernels[0];
  const std::vector<Handwritten::Parameter>& wanted = source.kernel().parameters;
  if (found.parameters.size() != wanted.size()) {
    source.fail(found.offset,
                fmt::format("the kernel must have a parameter for each operand and result, {}, not {}",
                            listParameters(source.kernel()), found.parameters.size()));
  }
  checkConstants(source, found);
  // SPIR-V is made without contraction, and a driver must give the source the same meaning.
  Entry entry{found.name,
              fmt::format("#pragma OPENCL FP_CONTRACT OFF\n#line {}\n{}", source.kernel().position.line + 1,
                          source.text()),
              found.offset, found.group, found.localBytes};
  for (size_t i = 0; i < wanted.size(); ++i) {
    checkParameter(source, found.parameters[i], wanted[i]);
    const int width = found.parameters[i].width;
    if (width > 1)
      entry.alignment = std::max<int64_t>(entry.alignment, width * bytesOf(wanted[i].type.scalar));
  }
  return entry;
}

}  // namespace xir::handwritten
