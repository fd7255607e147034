#include "modules.h"

#include <algorithm>

namespace xir {
namespace {

using Form = CompiledTarget::Module::Form;

/// Modules stay about this small, so that they can be built side by side.
constexpr size_t kOpenClBytes = 1 << 20;
/// wgpu goes through a whole module again for each of its kernels.
constexpr size_t kWgslBytes = 16 << 10;

}  // namespace

int Modules::add(const Kernel& kernel, const Dispatch& dispatch) {
  const bool full = wgsl_ ? wgsl_->size() > kWgslBytes : openCl_ && openCl_->size() > kOpenClBytes;
  if (full && !options_.oneModule) close();
  if (!wgsl_ && !openCl_) {
    open_ = int(compiled_.modules.size());
    compiled_.modules.push_back({device_.wgsl ? Form::Wgsl : Form::OpenCl});
    device_.wgsl ? void(wgsl_.emplace()) : void(openCl_.emplace(device_, options_.schedule.order));
  }
  wgsl_ ? wgsl_->add(kernel, dispatch) : openCl_->add(kernel);
  return open_;
}

int Modules::add(const Handwritten& kernel, std::string code) {
  const Form form = kernel.language == Language::Triton ? Form::Ptx
                    : device_.wgsl                      ? Form::Wgsl
                                                        : Form::OpenCl;
  compiled_.modules.push_back({form, std::move(code), true});
  compiled_.target.needsFp64 |= std::ranges::any_of(
      kernel.parameters,
      [](const Handwritten::Parameter& parameter) { return parameter.type.scalar == Scalar::F64; });
  return int(compiled_.modules.size()) - 1;
}

void Modules::close() {
  if (!wgsl_ && !openCl_) return;
  compiled_.modules[open_].text = wgsl_ ? wgsl_->text() : openCl_->text();
  compiled_.target.needsFp64 |= openCl_ && openCl_->usesDouble();
  wgsl_.reset();
  openCl_.reset();
}

}  // namespace xir
