// Makes hand-written kernels ready for a target: chooses between each and its reference, fills its
// placeholders, and checks or compiles its text. Every Error is placed in the program's own file.
#pragma once

#include <map>

#include "xir/ir/handwritten.h"
#include "xir/schedule/schedule.h"

namespace xir {

struct HandwrittenOptions {
  std::map<std::string, std::string> defines;  ///< Placeholders, by name.
  bool allowTriton = false;                    ///< Compiling Triton executes the program's Python.
};

bool hasKernels(const Program& program);

/// Those of the program's languages that the device runs. Devices with equal lists get equal programs below.
std::vector<Language> languagesRunBy(const Device& device, const Program& program);

/// Leaves a kernel its reference only where that must run in its place, and adds a line to `notes` for each
/// such. It is an Error if one of them has none.
Program chooseKernels(Program program, const Device& device, const std::string& fileName,
                      std::vector<std::string>& notes);

/// Throws an Error if a name of `defines` is no placeholder of the program.
void checkDefines(const Program& program, const HandwrittenOptions& options);

struct BuiltKernel {
  std::string name;
  std::string code;  ///< OpenCL C, WGSL or PTX.
  Shape grid;        ///< Work-items, in whole groups.
  Shape group;       ///< Empty if the driver chooses.
  int64_t localBytes = 0;
  int64_t alignment = 1;  ///< That it assumes of buffers.
};

BuiltKernel build(const Handwritten& kernel, const Device& device, const Schedule& schedule,
                  const HandwrittenOptions& options, const std::string& fileName);

}  // namespace xir
