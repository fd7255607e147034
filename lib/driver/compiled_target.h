// A target with its texts, before they have names in a bundle.
#pragma once

#include <array>

#include "xirrt/bundle.h"

namespace xir {

struct CompiledTarget {
  struct Module {
    enum class Form : uint8_t { OpenCl, Wgsl, Ptx };
    Form form = Form::OpenCl;
    std::string text;
    bool handwritten = false;
  };

  xirrt::Target target;  ///< But for its modules and plan.
  std::string plan;
  std::vector<Module> modules;
  std::vector<size_t>
      fingerprints;  ///< By kernel, if asked for; equal for kernels that differ only in names.

  /// Moves the texts into a folder of the bundle, and gives the whole target.
  xirrt::Target storeIn(xirrt::Bundle& bundle, const std::string& folder) && {
    target.plan = folder + "/plan.txt";
    bundle.files[target.plan] = std::move(plan);
    for (auto& [form, text, handwritten] : modules) {
      const std::string file = folder + '/' + std::to_string(target.modules.size()) +
                               std::array{".cl", ".wgsl", ".ptx"}[size_t(form)];
      xirrt::Module& module = target.modules.emplace_back(xirrt::Module{.handwritten = handwritten});
      bundle.files[(form == Module::Form::Ptx ? module.binary : module.source) = file] = std::move(text);
    }
    return std::move(target);
  }
};

}  // namespace xir
