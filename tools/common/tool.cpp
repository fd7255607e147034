#include "tool.h"

#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <set>

#include "xirrt/error.h"
#include "xirrt/file.h"
#include "xirrt/host_memory.h"

namespace tool {
namespace {

const char* toolName = "";

/// Reading a mapped file beyond its end is a bus error. Any other comes again on return, and is then fatal.
void reportTruncation(int /*signal*/, siginfo_t* info, void* /*context*/) {
  const char* message = xirrt::truncationAt(info->si_addr);
  if (!message) return void(std::signal(SIGBUS, SIG_DFL));
  // Several threads may fault at once. The first speaks, and ends them all.
  static std::atomic_flag speaking;
  while (speaking.test_and_set()) ::pause();
  for (const std::string_view part : {toolName, ": error: ", message, "\n"})
    if (::write(STDERR_FILENO, part.data(), part.size()) < 0) break;
  ::_exit(kFailure);
}

void handleSignals() {
  // A closed pipe ends the tool quietly, whatever its parent chose, and a limit on files' sizes is a full
  // disk.
  std::signal(SIGPIPE, SIG_DFL);
  std::signal(SIGXFSZ, SIG_IGN);
  reportTruncatedFiles();
}

}  // namespace

void reportTruncatedFiles() {
  struct sigaction action {};
  action.sa_sigaction = reportTruncation;
  action.sa_flags = SA_SIGINFO;
  ::sigaction(SIGBUS, &action, nullptr);
}

void remark(std::string_view text) { std::fputs(xirrt::printable(text).c_str(), stderr); }

int run(const char* name, const std::function<int()>& work) {
  toolName = name;
  handleSignals();
  try {
    return work();
  } catch (const xirrt::Error& fault) {
    // A fault in a source file already begins with its place.
    const std::string_view text = fault.what();
    const bool placed = text.substr(0, text.find('\n')).find(": error: ") != std::string_view::npos;
    remark(placed ? fmt::format("{}\n", text) : fmt::format("{}: error: {}\n", name, text));
  } catch (const std::bad_alloc& fault) {
    std::fprintf(stderr, "%s: error: %s\n", name, xirrt::messageOf(fault));
  } catch (const std::exception& fault) {
    remark(fmt::format("{}: internal error: {}\n", name, fault.what()));
  }
  return kFailure;
}

void checkOutputs(std::span<const std::string> outputs, std::span<const std::string> sources) {
  std::set<std::string> files;
  for (const std::string& output : outputs) {
    const std::string file = xirrt::checkWritable(output);
    if (file.empty()) continue;
    if (!files.insert(file).second)
      throw xirrt::Error(fmt::format("two outputs would be written to {}", output));
    for (const std::string& source : sources)
      if (std::error_code missing; std::filesystem::equivalent(output, source, missing))
        throw xirrt::Error(fmt::format("{} is an input; choose another file for the output", output));
  }
}

}  // namespace tool
