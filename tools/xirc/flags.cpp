#include "flags.h"

#include <CLI/CLI.hpp>

#include "tool.h"
#include "xir/driver/compile.h"
#include "xirrt/file.h"
#include "xirrt/print.h"

namespace xirc {
namespace {

void addScheduleFlags(CLI::App& app, Flags& flags) {
  app.add_option("--schedule", flags.schedule, "A TOML schedule, or the name of a preset")
      ->type_name("FILE_OR_NAME");
  const auto add = [&](const std::string& flag, const std::string& key, const std::string& form,
                       const std::string& help) {
    const auto set = [&flags, flag, key](const std::string& value) {
      try {
        xir::Schedule().set(key, value);
      } catch (const xirrt::Error& fault) {
        throw CLI::ValidationError(flag, fault.what());
      }
      flags.overrides[key] = value;
    };
    app.add_option_function<std::string>(flag, set, help)->type_name(form);
  };
  add("--float", "float", "f32|f64", "With f32, compute f64 values in f32 on devices");
  add("--int", "int", "i32|i64", "With i32, compute i64 values in i32 on devices");
  add("--order", "order", "ORDER",
      "The order of float sums: any, or for the same bits on every device reference, four-lane or blocked");
  add("--work-group", "work_group", "N", "Lanes in a GPU's work-group");
  add("--tile", "tile", "N", "Lanes along each side of a contraction's work-group");
}

void addXetalFlags(CLI::App& app, Flags& flags) {
  const auto declare = [&flags](const std::vector<std::string>& words) {
    try {
      for (const std::string& word : words)
        flags.xetal.parameters.push_back(xir::xetal::parseParameter(word));
    } catch (const xirrt::Error& fault) {
      throw CLI::ValidationError("--param", fault.what());
    }
  };
  app.add_option("-I", flags.xetal.importFolders, "A folder of X_eTaL libraries, searched before XETAL_PATH")
      ->allow_extra_args(false)
      ->type_name("DIR");
  CLI::Option* function =
      app.add_option("--function", flags.xetal.function, "Compile one X_eTaL function, written out or named")
          ->type_name("F");
  app.add_option_function<std::vector<std::string>>("--param", declare, "The function's next parameter")
      ->allow_extra_args(false)
      ->needs(function)
      ->type_name("NAME:TYPE[:D1,D2...]");
}

std::pair<std::string, std::string> assignmentIn(const std::string& word, const std::string& flag) {
  const size_t equals = word.find('=');
  if (equals == 0 || equals == std::string::npos)
    throw CLI::ValidationError(flag, "'" + word + "' is not KEY=VALUE");
  return {word.substr(0, equals), word.substr(equals + 1)};
}

void addKernelFlags(CLI::App& app, Flags& flags) {
  const auto define = [&flags](const std::vector<std::string>& words) {
    for (const std::string& word : words) {
      const auto [name, value] = assignmentIn(word, "-D");
      flags.handwritten.defines[name] = value;
    }
  };
  app.add_option_function<std::vector<std::string>>("-D", define,
                                                    "Fill a placeholder of hand-written kernels")
      ->allow_extra_args(false)
      ->type_name("NAME=VALUE");
  app.add_flag("--allow-triton", flags.handwritten.allowTriton,
               "Compile Triton kernels, which executes the program's Python");
}

void addFlags(CLI::App& app, Flags& flags) {
  std::vector<std::string> targets, passes = {"all"};
  for (const xir::Device& device : xir::Schedule::builtInDevices()) targets.push_back(device.name);
  passes.insert(passes.end(), xir::passNames().begin(), xir::passNames().end());
  const auto bind = [&flags](const std::vector<std::string>& words) {
    for (const std::string& word : words) flags.bindings.push_back(assignmentIn(word, "--bind"));
  };
  app.add_option("INPUT", flags.input, "A program in XIR or, as .xtl, in X_eTaL; - is XIR on standard input")
      ->type_name("");
  app.add_option("-o,--output", flags.output, "Where the result goes; - is standard output")
      ->type_name("FILE");
  app.add_option("--emit", flags.emit, "What to make (default bundle)")
      ->check(CLI::IsMember({"bundle", "xir", "types", "plan", "opencl", "spirv", "spirv-asm", "llvm", "ptx",
                             "wgsl", "header"}))
      ->type_name("KIND");
  app.add_option("--target", flags.targets,
                 "The classes of devices to hold code for (default all but webgpu)")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::IsMember(targets))
      ->type_name("LIST");
  addScheduleFlags(app, flags);
  addXetalFlags(app, flags);
  addKernelFlags(app, flags);
  app.add_option_function<std::vector<std::string>>("--bind", bind, "Freeze an input into the bundle")
      ->allow_extra_args(false)
      ->type_name("KEY=VALUE");
  app.add_flag("--candidates", flags.candidates, "Hold several schedules for each kernel, for xirrun --tune");
  app.add_option("--print-after", flags.printAfter, "Print the IR after a pass, to standard error")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::IsMember(passes))
      ->type_name("PASS");
  app.set_version_flag("--version", "xirc " XIR_VERSION);
}

void checkInput(const CLI::App& app, const Flags& flags) {
  const bool function = app.count("--function") > 0;
  if (function && flags.xetal.function.empty()) throw CLI::ValidationError("--function", "is empty");
  if (!function && flags.input.empty()) throw CLI::RequiredError("INPUT");
  if (function && !flags.readsXetal())
    throw CLI::ValidationError("--function", "takes an INPUT that ends in .xtl, or none");
}

/// Code is shown for one target at a time.
void chooseTarget(Flags& flags) {
  const bool ptx = flags.emit == "ptx", wgsl = flags.emit == "wgsl";
  const bool portable = flags.emit == "spirv" || flags.emit == "spirv-asm" || flags.emit == "llvm";
  if (!ptx && !wgsl && !portable && flags.emit != "opencl") return;
  if (flags.targets.empty()) flags.targets = {ptx ? "nvidia-sm90" : wgsl ? "webgpu" : "gpu"};
  const bool nvidia = flags.targets[0].starts_with("nvidia");
  if (flags.targets.size() > 1) throw CLI::ValidationError("--emit " + flags.emit, "takes one target");
  if (wgsl != (flags.targets[0] == "webgpu"))
    throw CLI::ValidationError("--emit " + flags.emit,
                               wgsl ? "takes the target webgpu" : "takes an OpenCL target");
  if (ptx && !nvidia) throw CLI::ValidationError("--emit ptx", "takes an nvidia target");
  if (portable && nvidia) throw CLI::ValidationError("--emit " + flags.emit, "takes the target gpu or cpu");
}

}  // namespace

bool Flags::readsXetal() const { return input.empty() || xirrt::extensionOf(input) == ".xtl"; }

std::variant<Flags, int> parseFlags(int argc, char** argv) {
  Flags flags;
  CLI::App app("Compiles an array program to a bundle of fused, tiled kernels.", "xirc");
  addFlags(app, flags);
  app.failure_message([](const CLI::App*, const CLI::Error& fault) {
    return "xirc: error: " + xirrt::printable(fault.what()) + "\nRun xirc --help for the flags.\n";
  });
  try {
    app.parse(argc, argv);
    checkInput(app, flags);
    chooseTarget(flags);
    if (flags.candidates && flags.emit != "bundle")
      throw CLI::ValidationError("--candidates", "makes only bundles");
  } catch (const CLI::ParseError& fault) {
    return app.exit(fault) == 0 ? tool::kSuccess : tool::kWrongUsage;
  }
  return flags;
}

}  // namespace xirc
