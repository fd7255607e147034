// Has an installed Triton compile a kernel, in a Python of its own. compile_triton.py is the other side.
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <filesystem>
#include <sstream>

#include "source.h"
#include "xirrt/file.h"

namespace xir::handwritten {
namespace {

constexpr std::string_view kScript =
#include "compile_triton.inc"
    ;

constexpr int64_t kWarp = 32, kAlignment = 16;

struct TemporaryFolder {
  TemporaryFolder() {
    if (!::mkdtemp(path.data())) throw Error(fmt::format("cannot make {}: {}", path, std::strerror(errno)));
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::string path = std::filesystem::temp_directory_path() / "xirc-XXXXXX";
};

/// What it prints goes to standard error, since standard output may be the bundle.
void run(const Source& source, std::vector<std::string> command) {
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t child = 0;
  const int fault = ::posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (fault != 0) {
    source.fail({}, fmt::format("cannot run {}: {}; set XIR_PYTHON to a Python that has Triton", command[0],
                                std::strerror(fault)));
  }
  while (::waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
}

std::string pointerTo(Scalar scalar) {
  return std::array{"*i1", "*i32", "*i64", "*fp32", "*fp64"}[static_cast<size_t>(scalar)];
}

}  // namespace

Entry compileTriton(const Source& source, const Device& device) {
  const int64_t lanes = xirrt::countOf(source.group());
  if (source.kernel().group.size() > 1 || lanes < kWarp || !std::has_single_bit(uint64_t(lanes)))
    source.fail({}, "Triton's group is one number of threads, a power of two from 32 to 1024");
  const TemporaryFolder folder;
  const std::string script = folder.path + "/compile_triton.py", resultFile = folder.path + "/result";
  xirrt::writeFile(script, kScript);
  xirrt::writeFile(folder.path + "/kernel.py", source.paddedText());
  const char* python = std::getenv("XIR_PYTHON");
  std::vector<std::string> command = {python && *python ? python : "python3", script, folder.path,
                                      device.name.substr(device.name.find_first_of("0123456789")),
                                      fmt::to_string(lanes / kWarp)};
  for (const Handwritten::Parameter& parameter : source.kernel().parameters)
    command.push_back(pointerTo(parameter.type.scalar));
  run(source, command);
  if (!std::filesystem::exists(resultFile))
    source.fail({}, command[0] + " ended before Triton had compiled it");

  const std::string result = xirrt::readFile(resultFile), rest = result.substr(result.find('\n') + 1);
  std::istringstream heading(result);
  if (std::string kind; heading >> kind && kind == "error") {
    int line = 0, column = 0;
    heading >> line >> column;
    source.fail(source.offsetOf(line, column), rest);
  }
  Entry entry{.code = rest, .group = {lanes}, .alignment = kAlignment};
  heading >> entry.name >> entry.localBytes;
  if (entry.localBytes > device.localBytes) {
    source.fail(
        {},
        fmt::format("it needs {} bytes of shared memory, and the target {} has {}; use smaller blocks, or "
                    "name other targets",
                    entry.localBytes, device.name, device.localBytes));
  }
  return entry;
}

}  // namespace xir::handwritten
