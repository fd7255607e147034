#include <fmt/core.h>

#include <algorithm>

#include "xir/handwritten/handwritten.h"

namespace xir {
namespace {

bool runs(const Device& device, Language language) {
  return language == Language::Triton ? device.ptx : device.wgsl == (language == Language::Wgsl);
}

bool holds(const Program& program, Language language) {
  return std::ranges::any_of(program.values, [&](const Value& value) {
    return (value.kernel && value.kernel->language == language) ||
           (value.body && holds(*value.body, language));
  });
}

std::string_view targetsOf(Language language) {
  return std::array{"every target but webgpu", "the target webgpu",
                    "the targets nvidia-sm80 and nvidia-sm90"}[static_cast<size_t>(language)];
}

struct Chooser {
  /// `obstacle` says why nothing in `program` can be a launch of its own.
  void choose(Program& program, std::string_view obstacle) const {
    for (Value& value : program.values) {
      std::string_view own = obstacle;
      if (own.empty() && !value.predicates.empty()) own = "it is predicated";
      if (value.kernel) chooseKernel(value, own);
      if (!value.body) continue;
      Program body = *value.body;
      choose(body, own.empty() && value.mode == RegionMode::Each ? "it stands in an `each`" : own);
      value.body = std::make_shared<const Program>(std::move(body));
    }
  }

  void chooseKernel(Value& value, std::string_view obstacle) const {
    const Language language = value.kernel->language;
    if (obstacle.empty() && runs(device, language)) return value.body.reset();
    const std::string reason = !obstacle.empty()
                                   ? std::string(obstacle)
                                   : fmt::format("{} runs only on {}", nameOf(language), targetsOf(language));
    if (!value.body) {
      throw Error(
          fmt::format("{}:{}:{}: error: the target {} cannot run the kernel %{}, since {}, and it has no "
                      "reference",
                      fileName, value.position.line, value.position.column, device.name, value.name, reason));
    }
    notes.push_back(fmt::format("The reference of %{} (line {}) takes the kernel's place, since {}.",
                                value.name, value.position.line, reason));
  }

  const Device& device;
  const std::string& fileName;
  std::vector<std::string>& notes;
};

}  // namespace

bool hasKernels(const Program& program) {
  return std::ranges::any_of(program.values, [](const Value& value) {
    return value.kernel || (value.body && hasKernels(*value.body));
  });
}

std::vector<Language> languagesRunBy(const Device& device, const Program& program) {
  std::vector<Language> languages = {Language::OpenCl, Language::Wgsl, Language::Triton};
  std::erase_if(languages,
                [&](Language language) { return !runs(device, language) || !holds(program, language); });
  return languages;
}

Program chooseKernels(Program program, const Device& device, const std::string& fileName,
                      std::vector<std::string>& notes) {
  Chooser{device, fileName, notes}.choose(program, "");
  return program;
}

}  // namespace xir
