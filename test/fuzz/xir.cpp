// An input is XIR. A program that parses must print and read back, and a short one must compile or be
// refused.
#include <array>
#include <unordered_set>

#include "round_trip.h"
#include "xir/driver/compile.h"
#include "xir/simplify/simplify.h"

void fuzz::attempt(std::string_view input) {
  constexpr size_t kLongestCompiled = 500;
  const xir::Program program = xir::parse(input, "input.xir");
  const std::string text = checkRoundTrip(program);
  // Most mutations that still parse change only a comment or a space.
  static std::unordered_set<size_t> seen;
  const size_t hash = std::hash<std::string>()(text);
  if (!seen.insert(hash).second) return;
  checkRoundTrip(xir::eliminateDead(xir::eliminateCommon(xir::fold(xir::findRanges(program)))));
  // Other people's compilers read hand-written kernels.
  if (text.size() > kLongestCompiled || xir::hasKernels(program)) return;

  constexpr std::array kTargets = {"gpu", "cpu", "nvidia-sm90", "webgpu"};
  static xir::CompileOptions options{.sourceName = "input.xir", .spirv = false};
  options.targets = {kTargets[hash % kTargets.size()]};
  options.schedule.floatsToF32 = options.schedule.integersToI32 = options.targets[0] == "webgpu";
  const xirrt::Bundle bundle = xir::compile(program, options);
  for (const xirrt::Module& module : bundle.manifest.targets.at(0).modules) {
    const std::string& source = bundle.files.at(module.source);
    promise(xirrt::printable(source) == source, "a kernel is printable");
  }
}
