// OpenCL C to SPIR-V. The module goes to the translator all but unoptimised: LLVM's passes make types and
// control flow that it turns into invalid SPIR-V, and drivers optimise anyway.
#include <LLVMSPIRVLib/LLVMSPIRVLib.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Support/raw_ostream.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <spirv-tools/libspirv.hpp>
#include <sstream>
#include <vector>

#include "frontend.h"
#include "xir/llvm/backend.h"
#include "xirrt/error.h"

namespace xir::backend {
namespace {

// The translator of LLVM 15 needs typed pointers.
constexpr std::array kSpirFlags = {"-triple", "spir64-unknown-unknown", "-no-opaque-pointers"};

/// SPIRV-Tools, with its messages turned into Errors.
class Module {
 public:
  explicit Module(std::string_view bytes) : words_(bytes.size() / sizeof(uint32_t)) {
    std::memcpy(words_.data(), bytes.data(), words_.size() * sizeof(uint32_t));
    tools_.SetMessageConsumer([this](spv_message_level_t, const char*, const spv_position_t&,
                                     const char* message) { log_ += message; });
  }

  void validate() const {
    spvtools::ValidatorOptions options;
    options.SetFriendlyNames(false);
    if (!tools_.Validate(words_.data(), words_.size(), options)) fail();
  }

  std::string disassemble() const {
    std::string text;
    if (!tools_.Disassemble(words_, &text,
                            SPV_BINARY_TO_TEXT_OPTION_INDENT | SPV_BINARY_TO_TEXT_OPTION_FRIENDLY_NAMES)) {
      fail();
    }
    return text;
  }

 private:
  [[noreturn]] void fail() const { throw xirrt::Error("invalid SPIR-V: " + log_); }

  std::vector<uint32_t> words_;
  std::string log_;
  spvtools::SpirvTools tools_{SPV_ENV_UNIVERSAL_1_2};
};

/// Clang chooses between two constant vectors by one condition, where SPIR-V 1.2 wants one for each item.
void spreadConditions(llvm::Module& module) {
  for (llvm::Function& function : module) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      auto* select = llvm::dyn_cast<llvm::SelectInst>(&instruction);
      const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(instruction.getType());
      if (!select || !vector || select->getCondition()->getType()->isVectorTy()) continue;
      select->setCondition(
          llvm::IRBuilder(select).CreateVectorSplat(vector->getNumElements(), select->getCondition()));
    }
  }
}

std::string translate(std::string_view source) {
  llvm::LLVMContext context;
  const auto module = compileOpenCl(context, source, kSpirFlags);
  spreadConditions(*module);
  SPIRV::TranslatorOpts options(SPIRV::VersionNumber::SPIRV_1_2);
  options.setFPContractMode(SPIRV::FPContractMode::Off);
  // Safe, since it leaves control flow alone, and it shrinks the module severalfold.
  options.setMemToRegEnabled(true);
  std::ostringstream bytes;
  std::string message;
  if (!llvm::writeSpirv(module.get(), options, bytes, message)) {
    throw xirrt::Error("cannot translate the generated kernels to SPIR-V: " + message);
  }
  return std::move(bytes).str();
}

}  // namespace

std::string toSpirv(std::string_view source) {
  std::string bytes = translate(source);
  Module(bytes).validate();
  return bytes;
}

std::string disassembleSpirv(std::string_view module) { return Module(module).disassemble(); }

std::string toLlvm(std::string_view source) {
  llvm::LLVMContext context;
  std::string text;
  llvm::raw_string_ostream(text) << *compileOpenCl(context, source, kSpirFlags);
  return text;
}

}  // namespace xir::backend
