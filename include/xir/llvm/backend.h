// OpenCL C to SPIR-V, LLVM IR and PTX, in process. No LLVM type shows here. In a build without LLVM,
// `available()` is false and the others throw an Error that says so.
#pragma once

#include <string>
#include <string_view>

namespace xir::backend {

bool available();

/// A SPIR-V module that SPIRV-Tools has validated.
std::string toSpirv(std::string_view source);
std::string disassembleSpirv(std::string_view module);
/// The text of the module that `toSpirv` translates.
std::string toLlvm(std::string_view source);
enum class Architecture : bool { Sm80, Sm90a };
/// Optimised PTX for NVIDIA's OpenCL, with correctly rounded division and square root.
std::string toPtx(std::string_view source, Architecture architecture = Architecture::Sm90a);

}  // namespace xir::backend
