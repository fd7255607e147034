#include "xir/llvm/inspect.h"

#include <clang/AST/ASTConsumer.h>
#include <clang/AST/ASTContext.h>
#include <clang/AST/Attr.h>
#include <clang/Basic/SourceManager.h>
#include <clang/Frontend/FrontendAction.h>

#include <array>

#include "frontend.h"

namespace xir::backend {
namespace {

/// A place within a macro is that of the macro's use.
std::optional<size_t> offsetOf(const clang::SourceManager& sources, clang::SourceLocation place) {
  place = sources.getFileLoc(place);
  if (place.isInvalid() || !sources.isWrittenInMainFile(place)) return std::nullopt;
  return sources.getFileOffset(place);
}

struct Listener : clang::DiagnosticConsumer {
  explicit Listener(Inspection& into) : inspection(into) {}

  void HandleDiagnostic(clang::DiagnosticsEngine::Level level, const clang::Diagnostic& diagnostic) override {
    DiagnosticConsumer::HandleDiagnostic(level, diagnostic);
    llvm::SmallString<128> text;
    diagnostic.FormatDiagnostic(text);
    const bool isNote = level == clang::DiagnosticsEngine::Note;
    const auto offset = diagnostic.hasSourceManager()
                            ? offsetOf(diagnostic.getSourceManager(), diagnostic.getLocation())
                            : std::nullopt;
    if (offset || inspection.errors.empty()) inspection.errors.push_back({isNote, offset, std::string(text)});
  }

  Inspection& inspection;
};

Inspection::Parameter describe(const clang::ParmVarDecl& declared, const clang::ASTContext& context) {
  const clang::QualType type = declared.getType();
  Inspection::Parameter parameter{offsetOf(context.getSourceManager(), declared.getBeginLoc()).value_or(0)};
  if (!type->isPointerType()) return parameter;
  clang::QualType item = type->getPointeeType().getCanonicalType();
  const bool constant = item.getAddressSpace() == clang::LangAS::opencl_constant;
  if (!constant && item.getAddressSpace() != clang::LangAS::opencl_global) return parameter;
  parameter.constant = constant;
  parameter.readOnly = constant || item.isConstQualified();
  if (const auto* vector = item->getAs<clang::VectorType>()) {
    parameter.width = static_cast<int>(vector->getNumElements());
    item = vector->getElementType();
  }
  parameter.item = item.getCanonicalType().getUnqualifiedType().getAsString();
  return parameter;
}

Inspection::Kernel describe(const clang::FunctionDecl& function, const clang::ASTContext& context) {
  Inspection::Kernel kernel{function.getNameAsString(),
                            offsetOf(context.getSourceManager(), function.getLocation()).value_or(0)};
  for (const clang::ParmVarDecl* parameter : function.parameters())
    kernel.parameters.push_back(describe(*parameter, context));
  if (const auto* size = function.getAttr<clang::ReqdWorkGroupSizeAttr>())
    kernel.group = {size->getXDim(), size->getYDim(), size->getZDim()};
  for (const clang::Decl* inner : function.decls()) {
    const auto* variable = llvm::dyn_cast<clang::VarDecl>(inner);
    if (variable && variable->getType().getAddressSpace() == clang::LangAS::opencl_local)
      kernel.localBytes += context.getTypeSizeInChars(variable->getType()).getQuantity();
  }
  return kernel;
}

struct Reader : clang::ASTConsumer {
  explicit Reader(Inspection& into) : inspection(into) {}

  void HandleTranslationUnit(clang::ASTContext& context) override {
    if (!inspection.errors.empty()) return;
    for (const clang::Decl* declaration : context.getTranslationUnitDecl()->decls()) {
      const auto* function = llvm::dyn_cast<clang::FunctionDecl>(declaration);
      if (function && function->hasAttr<clang::OpenCLKernelAttr>() &&
          function->isThisDeclarationADefinition())
        inspection.kernels.push_back(describe(*function, context));
    }
  }

  Inspection& inspection;
};

struct Action : clang::ASTFrontendAction {
  explicit Action(Inspection& into) : inspection(into) {}

  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& /*compiler*/,
                                                        llvm::StringRef /*file*/) override {
    return std::make_unique<Reader>(inspection);
  }

  Inspection& inspection;
};

}  // namespace

Inspection inspect(std::string_view source, bool ptx) {
  Inspection inspection;
  Listener listener(inspection);
  Action action(inspection);
  const std::array flags = {"-triple", ptx ? "nvptx64-nvidia-nvcl" : "spir64-unknown-unknown"};
  runClang(action, listener, source, flags);
  return inspection;
}

}  // namespace xir::backend
