// Clang as a library: OpenCL C 1.2 to an unoptimised LLVM module. Calls share no state, so threads may
// compile at once, each in its own context.
#pragma once

#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>

#include <memory>
#include <span>
#include <string_view>

namespace clang {
class DiagnosticConsumer;
class FrontendAction;
}  // namespace clang

namespace xir::backend {

/// Whether the action ran with no error. The flags are as below.
bool runClang(clang::FrontendAction& action, clang::DiagnosticConsumer& listener, std::string_view source,
              std::span<const char* const> targetFlags);

/// `targetFlags` are `clang -cc1` flags, the triple among them. Nothing is contracted, and division and
/// square root round correctly. Throws an Error that holds Clang's diagnostics.
std::unique_ptr<llvm::Module> compileOpenCl(llvm::LLVMContext& context, std::string_view source,
                                            std::span<const char* const> targetFlags);

}  // namespace xir::backend
