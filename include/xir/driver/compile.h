// The whole compiler: a Program in, a bundle out. The same input always gives the same bundle.
#pragma once

#include <functional>
#include <span>

#include "xir/handwritten/handwritten.h"
#include "xirrt/bundle.h"

namespace xir {

struct CompileOptions {
  std::string sourceName;
  Schedule schedule;
  /// If empty, every OpenCL target that can run the program and gains it anything.
  std::vector<std::string> targets;
  /// Whether to make SPIR-V and PTX from the OpenCL C, in a build that can.
  bool spirv = true;
  /// Whether each target's kernels stand in one module, however large.
  bool oneModule = false;
  /// Whether to add variations of each target, for the tuner.
  bool candidates = false;
  /// Inputs, by their numbers from 0, that become constants.
  std::map<int, Array> frozen;
  /// The passes whose results go to `print`, with a heading.
  std::vector<std::string> printAfter;
  std::function<void(std::string_view)> print;
  HandwrittenOptions handwritten;
};

/// In the order in which they run.
std::span<const std::string_view> passNames();

xirrt::Bundle compile(const Program& program, const CompileOptions& options);

}  // namespace xir
