#include "frontend.h"

#include <clang/Basic/Version.h>
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <clang/Lex/PreprocessorOptions.h>

#include <array>
#include <string>
#include <vector>

#include "xir/llvm/backend.h"
#include "xirrt/error.h"

namespace xir::backend {
namespace {

constexpr const char* kFileName = "kernels.cl";

// Clang can skip the 18,000 lines of opencl-c.h and declare a built-in where it is called, but it then
// declares every overload anew at every call. From about this size on, the header costs less time and far
// less memory.
constexpr size_t kHeaderPaysFromBytes = 64 << 10;

constexpr std::array kCommonFlags = {
    "-cl-std=CL1.2",
    "-finclude-default-header",
    "-internal-isystem",
    XIR_CLANG_INCLUDE_DIR,
    "-ffp-contract=off",
    "-cl-fp32-correctly-rounded-divide-sqrt",
    // Barriers and inline assembly may involve other lanes, so no pass may move them across a branch.
    "-fconvergent-functions",
    // At -O0 Clang would forbid inlining and drop unrolling hints. Each target runs its own passes.
    "-O2",
    "-disable-llvm-passes",
    "-disable-lifetime-markers",
    // Kernels view one buffer under several types.
    "-relaxed-aliasing",
    "-discard-value-names",
    "-fno-ident",
    "-w",
    "-ferror-limit",
    "5",
    kFileName,
};

/// A Clang that the process loaded before ours has taken its place, and any other call would crash.
void requireOwnClang() {
  const std::string bound = clang::getClangFullVersion();
  if (bound.find("version " + std::to_string(CLANG_VERSION_MAJOR) + '.') != std::string::npos) return;
  throw xirrt::Error(
      bound + " was already in this process, and hides the compiler's own; load xirc before OpenCL starts");
}

}  // namespace

bool available() { return true; }

bool runClang(clang::FrontendAction& action, clang::DiagnosticConsumer& listener, std::string_view source,
              std::span<const char* const> targetFlags) {
  requireOwnClang();
  std::vector<const char*> flags(targetFlags.begin(), targetFlags.end());
  flags.insert(flags.end(), kCommonFlags.begin(), kCommonFlags.end());
  if (source.size() < kHeaderPaysFromBytes) flags.push_back("-fdeclare-opencl-builtins");

  clang::CompilerInstance compiler;
  compiler.setVerboseOutputStream(std::make_unique<llvm::raw_null_ostream>());
  // The flags configure the diagnostics, so those are made once to parse the flags and once after.
  compiler.createDiagnostics(&listener, /*ShouldOwnClient=*/false);
  const bool parsed =
      clang::CompilerInvocation::CreateFromArgs(compiler.getInvocation(), flags, compiler.getDiagnostics());
  compiler.createDiagnostics(&listener, /*ShouldOwnClient=*/false);
  compiler.getPreprocessorOpts().addRemappedFile(kFileName,
                                                 llvm::MemoryBuffer::getMemBufferCopy(source).release());
  return parsed && compiler.ExecuteAction(action);
}

std::unique_ptr<llvm::Module> compileOpenCl(llvm::LLVMContext& context, std::string_view source,
                                            std::span<const char* const> targetFlags) {
  std::string log;
  llvm::raw_string_ostream logStream(log);
  clang::TextDiagnosticPrinter printer(logStream, new clang::DiagnosticOptions);
  clang::EmitLLVMOnlyAction action(&context);
  if (!runClang(action, printer, source, targetFlags))
    throw xirrt::Error("Clang rejected the generated kernels:\n" + log);
  return action.takeModule();
}

}  // namespace xir::backend
