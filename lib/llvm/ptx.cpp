// OpenCL C to PTX: link the built-ins, inline everything into the kernels, optimise, select instructions.
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Linker/Linker.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/IPO/AlwaysInliner.h>
#include <array>
#include <mutex>

#include "frontend.h"
#include "xir/llvm/backend.h"
#include "xirrt/error.h"

namespace xir::backend {
namespace {

// LLVM 15 knows nothing newer than this. Hopper's instructions arrive as inline assembly, and the header is
// rewritten to admit them.
constexpr const char* kTriple = "nvptx64-nvidia-nvcl";
constexpr const char* kProcessor = "sm_86";
constexpr const char* kFeatures = "+ptx75";
constexpr std::string_view kAmpereHeader = ".version 7.5\n.target sm_80, texmode_independent\n";
constexpr std::string_view kHopperHeader = ".version 8.3\n.target sm_90a, texmode_independent\n";
constexpr std::array kPtxFlags = {"-triple",  kTriple,           "-target-cpu",
                                  kProcessor, "-target-feature", kFeatures};

constexpr std::string_view kBuiltins =
#include "ptx_builtins.inc"
    ;

/// Gathers the errors of linking and instruction selection, which would otherwise end the process.
struct ErrorLog : llvm::DiagnosticHandler {
  explicit ErrorLog(std::string& text) : stream(text) {}

  bool handleDiagnostics(const llvm::DiagnosticInfo& diagnostic) override {
    if (diagnostic.getSeverity() == llvm::DS_Error) {
      llvm::DiagnosticPrinterRawOStream printer(stream);
      diagnostic.print(printer);
      stream << '\n';
    }
    return true;
  }

  llvm::raw_string_ostream stream;
};

[[noreturn]] void fail(const llvm::Twine& cause) {
  throw xirrt::Error(("cannot compile the generated kernels to PTX: " + cause).str());
}

std::unique_ptr<llvm::TargetMachine> makeMachine() {
  static const llvm::Target* const target = [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    std::string message;
    const llvm::Target* found = llvm::TargetRegistry::lookupTarget(kTriple, message);
    if (found == nullptr) fail(message);
    return found;
  }();
  llvm::TargetOptions options;
  // This puts `.rn` on every add and mul, which keeps ptxas from contracting them too.
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      kTriple, kProcessor, kFeatures, options, llvm::None, llvm::None, llvm::CodeGenOpt::Aggressive));
}

void linkBuiltins(llvm::Module& module) {
  const auto link = [&](std::unique_ptr<llvm::Module> library) {
    library->setTargetTriple(kTriple);
    if (llvm::Linker::linkModules(module, std::move(library), llvm::Linker::LinkOnlyNeeded)) {
      fail("the built-ins do not link");
    }
  };
  link(compileOpenCl(module.getContext(), kBuiltins, kPtxFlags));
  llvm::SMDiagnostic problem;
  auto libclc = llvm::getLazyIRFileModule(XIR_LIBCLC, problem, module.getContext());
  if (!libclc) fail(llvm::Twine(XIR_LIBCLC ": ") + problem.getMessage());
  link(std::move(libclc));
}

/// Only `mad`, mostly inside libclc, yields a multiply-add that may be fused. Strict fusion would split it.
void fuseMad(llvm::Module& module) {
  for (llvm::Function& function : module) {
    if (function.getIntrinsicID() == llvm::Intrinsic::fmuladd) {
      function.replaceAllUsesWith(
          llvm::Intrinsic::getDeclaration(&module, llvm::Intrinsic::fma, function.getReturnType()));
    }
  }
}

bool isKernel(const llvm::Function& function) {
  return function.getCallingConv() == llvm::CallingConv::SPIR_KERNEL;
}

/// A call would force arrays out of registers, and serialise asynchronous matrix instructions.
void inlineIntoKernels(llvm::Module& module) {
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) {
      if (!function.isIntrinsic() && !function.use_empty()) fail("nothing defines " + function.getName());
    } else if (!isKernel(function) && !function.hasFnAttribute(llvm::Attribute::NoInline)) {
      function.setLinkage(llvm::GlobalValue::InternalLinkage);
      function.addFnAttr(llvm::Attribute::AlwaysInline);
    }
  }
  llvm::legacy::PassManager passes;
  passes.add(llvm::createAlwaysInlinerLegacyPass());
  passes.run(module);
}

/// LLVM moves arithmetic into the branch of a masked store, but cannot take the loads along. A register tile
/// then holds all of its operands at once, and spills them.
void keepArithmeticInPlace() {
  static std::once_flag once;
  std::call_once(once, [] {
    const std::array arguments = {"xirc", "-instcombine-code-sinking=false", "-disable-machine-sink"};
    llvm::cl::ParseCommandLineOptions(int(arguments.size()), arguments.data());
  });
}

/// OpenCL C has no launch bounds, so a kernel gives them as `annotate("minctasm=2")`.
void applyAnnotations(llvm::Module& module) {
  llvm::GlobalVariable* all = module.getNamedGlobal("llvm.global.annotations");
  if (all == nullptr) return;
  llvm::LLVMContext& context = module.getContext();
  for (llvm::Value* item : all->getInitializer()->operand_values()) {
    const auto* entry = llvm::cast<llvm::ConstantStruct>(item);
    llvm::StringRef text;
    unsigned number = 0;
    if (!llvm::getConstantStringInfo(entry->getOperand(1)->stripPointerCasts(), text) ||
        text.split('=').second.getAsInteger(10, number)) {
      fail("an annotation is not KEY=NUMBER");
    }
    module.getOrInsertNamedMetadata("nvvm.annotations")
        ->addOperand(
            llvm::MDNode::get(context, {llvm::ValueAsMetadata::get(entry->getOperand(0)->stripPointerCasts()),
                                        llvm::MDString::get(context, text.split('=').first),
                                        llvm::ConstantAsMetadata::get(llvm::ConstantInt::get(
                                            llvm::Type::getInt32Ty(context), number))}));
  }
  all->eraseFromParent();
}

/// Clang ignores `reqd_work_group_size` in PTX. ptxas needs it to budget registers, and it bounds the lane
/// number.
void applyGroupSize(llvm::Function& kernel) {
  const llvm::MDNode* size = kernel.getMetadata("reqd_work_group_size");
  if (size == nullptr) return;
  llvm::LLVMContext& context = kernel.getContext();
  llvm::NamedMDNode* annotations = kernel.getParent()->getOrInsertNamedMetadata("nvvm.annotations");
  unsigned axis = 0;
  for (const char* key : {"reqntidx", "reqntidy", "reqntidz"}) {
    annotations->addOperand(llvm::MDNode::get(
        context,
        {llvm::ValueAsMetadata::get(&kernel), llvm::MDString::get(context, key), size->getOperand(axis++)}));
  }
  const llvm::APInt& width = llvm::mdconst::extract<llvm::ConstantInt>(size->getOperand(0))->getValue();
  llvm::MDNode* lanes =
      llvm::MDBuilder(context).createRange(llvm::APInt::getZero(width.getBitWidth()), width);
  for (llvm::Instruction& instruction : llvm::instructions(kernel)) {
    auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
    if (call != nullptr && call->getIntrinsicID() == llvm::Intrinsic::nvvm_read_ptx_sreg_tid_x) {
      call->setMetadata(llvm::LLVMContext::MD_range, lanes);
    }
  }
}

void optimise(llvm::Module& module, llvm::TargetMachine& machine) {
  llvm::PipelineTuningOptions tuning;
  // Lanes are scalar; the back end joins neighbouring loads and stores by itself.
  tuning.LoopVectorization = false;
  tuning.LoopInterleaving = false;
  tuning.SLPVectorization = false;
  llvm::PassBuilder builder(&machine, tuning);
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  builder.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O3).run(module, modules);
}

std::string selectInstructions(llvm::Module& module, llvm::TargetMachine& machine) {
  llvm::SmallString<0> text;
  llvm::raw_svector_ostream stream(text);
  llvm::legacy::PassManager passes;
  if (machine.addPassesToEmitFile(passes, stream, nullptr, llvm::CGFT_AssemblyFile)) {
    fail("this LLVM cannot print PTX");
  }
  passes.run(module);
  return std::string(text);
}

}  // namespace

std::string toPtx(std::string_view source, Architecture architecture) {
  keepArithmeticInPlace();
  const auto machine = makeMachine();
  std::string errors;
  llvm::LLVMContext context;
  const auto module = compileOpenCl(context, source, kPtxFlags);
  context.setDiagnosticHandler(std::make_unique<ErrorLog>(errors));
  linkBuiltins(*module);
  fuseMad(*module);
  inlineIntoKernels(*module);
  for (llvm::Function& function : *module) applyGroupSize(function);
  applyAnnotations(*module);
  optimise(*module, *machine);
  std::string ptx = selectInstructions(*module, *machine);
  if (!errors.empty()) fail(errors);
  return ptx.replace(0, ptx.find(".address_size"),
                     architecture == Architecture::Sm80 ? kAmpereHeader : kHopperHeader);
}

}  // namespace xir::backend
