// The text form of steps.
#include <fmt/format.h>

#include "xir/fuse/fuse.h"

namespace xir {
namespace {

std::string printGroup(const Group& group) {
  static constexpr std::array kStrategies = {"rows", "staged", "rows", "matrix"};
  std::string text = fmt::format("{} [{}]:", kStrategies[size_t(group.strategy)], fmt::join(group.rows, " "));
  for (const Member& member : group.members) {
    const bool checks = member.stage->kind == Stage::Kind::Check;
    text += fmt::format(" %{}{}", member.stage->origin.name,
                        member.stored ? "(stored)"
                        : checks      ? "(check)"
                                      : "");
  }
  return text;
}

void printSteps(const std::vector<Step>& steps, int indent, std::string& text) {
  for (const Step& step : steps) {
    for (const Group& group : step.groups) {
      text += fmt::format("{:{}}{}{}\n", "", indent, &group == step.groups.data() ? "" : "beside it, ",
                          printGroup(group));
    }
    if (!step.call.empty()) text += fmt::format("{:{}}call %{}\n", "", indent, step.call[0]->origin.name);
    if (!step.result) continue;
    text +=
        fmt::format("{:{}}{} %{}\n", "", indent, step.stencil ? "stencil" : "loop", step.result->origin.name);
    printSteps(step.body, indent + 2, text);
  }
}

}  // namespace

std::string print(const std::vector<Step>& steps) {
  std::string text;
  printSteps(steps, 0, text);
  return text;
}

}  // namespace xir
