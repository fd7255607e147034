// What xirc and xirrun share as processes: exit statuses, faults and signals, and care for the user's files.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace tool {

inline constexpr int kSuccess = 0, kFailure = 1, kWrongUsage = 2;

/// To standard error, made safe for a terminal.
void remark(std::string_view text);

/// Gives the exit status of `work`, or reports its fault.
int run(const char* name, const std::function<int()>& work);

/// `run` does this first. A driver's LLVM takes the signal over, and lets it kill the process when two
/// threads get it at once, so do it again once the driver has started.
void reportTruncatedFiles();

/// The file that the VALUE of a `--bind` would name.
inline std::string fileOfBinding(const std::string& value) {
  return value.substr(value.starts_with('@') ? 1 : 0);
}

/// Throws an Error, before any work is done that would be lost, if one of the outputs cannot be written, is
/// given twice, or would replace one of the sources.
void checkOutputs(std::span<const std::string> outputs, std::span<const std::string> sources);

}  // namespace tool
