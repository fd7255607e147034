// xirc: reads a program, and writes its bundle or one of the forms on the way to it.
#include <unistd.h>

#include <filesystem>
#include <new>

#include "flags.h"
#include "tool.h"
#include "xir/embed/header.h"
#include "xir/embed/request.h"
#include "xir/ir/parser.h"
#include "xir/ir/printer.h"
#include "xir/llvm/backend.h"
#include "xirrt/array_file.h"

namespace xirc {
namespace {

xir::CompileOptions optionsOf(const Flags& flags, const xir::Program& program, const std::string& name) {
  xir::CompileOptions options{
      .sourceName = std::filesystem::path(name).filename().string(),
      .schedule = flags.schedule.empty() ? xir::Schedule() : xir::loadSchedule(flags.schedule),
      .targets = flags.targets,
      .spirv = flags.makesBundle(),
      .oneModule = !flags.makesBundle(),
      .candidates = flags.candidates,
      .printAfter = flags.printAfter,
      .print = tool::remark,
      .handwritten = flags.handwritten};
  for (const auto& [key, value] : flags.overrides) options.schedule.set(key, value);
  std::vector<xir::Freeze> freezes;
  for (const auto& [key, value] : flags.bindings)
    freezes.push_back({key, std::bind_front(xirrt::readBinding, value)});
  options.frozen = xir::frozenInputs(program, freezes);
  return options;
}

/// A header's names come from its own file's, or failing that from the input's.
std::string headerName(const Flags& flags) {
  for (const std::string& path : {flags.output, flags.input})
    if (!path.empty() && path != "-") return std::filesystem::path(path).stem().string();
  return "program";
}

/// The one target's modules in turn: that of the generated kernels, and one for each that is hand-written.
std::string codeOf(const xirrt::Bundle& bundle, const std::string& kind) {
  using namespace xir::backend;
  std::string source, code;
  const xirrt::Target& target = bundle.manifest.targets.at(0);
  for (const xirrt::Module& module : target.modules) {
    if (!module.source.empty()) source += bundle.files.at(module.source);
    if (!module.binary.empty()) code += bundle.files.at(module.binary);
  }
  if (kind == "opencl" || kind == "wgsl") return source;
  if (kind == "llvm") return toLlvm(source);
  const auto architecture = target.name == "nvidia-sm80" ? Architecture::Sm80 : Architecture::Sm90a;
  if (kind == "ptx") return source.empty() && !code.empty() ? code : toPtx(source, architecture) + code;
  return kind == "spirv" ? toSpirv(source) : disassembleSpirv(toSpirv(source));
}

std::string make(const Flags& flags, const xir::Program& program, const xir::CompileOptions& options) {
  const std::string& kind = flags.emit;
  const bool asParsed = kind == "xir" || kind == "types";
  const xirrt::Bundle bundle =
      asParsed && options.printAfter.empty() ? xirrt::Bundle() : xir::compile(program, options);
  if (asParsed) return kind == "xir" ? xir::print(program) : xir::printTypes(program);
  if (kind == "bundle") return xirrt::encodeBundle(bundle);
  if (kind == "header") return xir::cHeader(bundle, headerName(flags));
  if (kind != "plan") return codeOf(bundle, kind);
  std::string text;
  for (const xirrt::Target& target : bundle.manifest.targets) text += bundle.files.at(target.plan);
  return text;
}

std::string outputOf(const Flags& flags) {
  if (!flags.output.empty()) return flags.output;
  if (flags.input.empty() || flags.input == "-" || !flags.makesBinary()) return "-";
  return std::filesystem::path(flags.input).replace_extension(flags.emit == "bundle" ? ".bundle" : ".spv");
}

std::vector<std::string> sourcesOf(const Flags& flags) {
  std::vector<std::string> sources = {flags.input, flags.schedule};
  for (const auto& [key, value] : flags.bindings) sources.push_back(tool::fileOfBinding(value));
  return sources;
}

xir::Program read(const Flags& flags, const std::string& name) {
  if (!flags.readsXetal()) return xir::parse(xirrt::readFile(flags.input), name);
  xir::xetal::Source source = flags.xetal;
  source.name = name;
  if (!flags.input.empty()) source.text = xirrt::readFile(flags.input, xir::xetal::kMostSourceBytes);
  return xir::xetal::translate(source);
}

void perform(const Flags& flags) {
  const std::string name = flags.input.empty() ? "<function>" : flags.input == "-" ? "<stdin>" : flags.input;
  const xir::Program program = read(flags, name);
  const std::string output = outputOf(flags);
  if (output == "-" && flags.makesBinary() && ::isatty(STDOUT_FILENO) != 0)
    throw xir::Error("the result is binary, and standard output is a terminal; choose a file with -o");
  tool::checkOutputs({&output, 1}, sourcesOf(flags));
  const xir::CompileOptions options = optionsOf(flags, program, name);
  const std::string result = make(flags, program, options);
  xirrt::checkMappedFiles();
  xirrt::writeFile(output, result);
}

}  // namespace
}  // namespace xirc

int main(int argc, char** argv) {
  // Without a handler, mimalloc's `new` aborts.
  std::set_new_handler([] { throw std::bad_alloc(); });
  return tool::run("xirc", [&] {
    const auto parsed = xirc::parseFlags(argc, argv);
    if (const int* status = std::get_if<int>(&parsed)) return *status;
    xirc::perform(std::get<xirc::Flags>(parsed));
    return tool::kSuccess;
  });
}
