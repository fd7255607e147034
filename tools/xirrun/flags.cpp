#include "flags.h"

#include <CLI/CLI.hpp>
#include <charconv>

#include "tool.h"
#include "xirrt/text.h"

namespace xirrun {
namespace {

void addAssignments(CLI::App& app, const std::string& flag, const std::string& form,
                    const std::function<void(Assignment)>& take, const std::string& help) {
  const auto split = [=](const std::vector<std::string>& words) {
    for (const std::string& word : words) {
      const size_t equals = word.find('=');
      if (equals == 0 || equals == std::string::npos)
        throw CLI::ValidationError(flag, "'" + word + "' is not " + form);
      take({word.substr(0, equals), word.substr(equals + 1)});
    }
  };
  app.add_option_function<std::vector<std::string>>(flag, split, help)
      ->type_name(form)
      ->allow_extra_args(false);
}

auto into(std::vector<Assignment>& list) {
  return [&list](Assignment assignment) { list.push_back(std::move(assignment)); };
}

std::string emptyFault(const std::string& path) { return path.empty() ? "names no file" : ""; }

std::string deviceFault(const std::string& id) {
  const size_t number = id.find(':') + 1;
  const bool numbered = (id.starts_with("opencl:") || id.starts_with("webgpu:")) && number < id.size() &&
                        id.find_first_not_of("0123456789", number) == std::string::npos;
  return numbered || id == "interp" || id == "cpu"
             ? ""
             : "'" + id + "' is not opencl:N, webgpu:N or interp; see --list-devices";
}

void addLoadFlags(CLI::App& app, Flags& flags) {
  app.add_option("--device", flags.device,
                 "opencl:N or webgpu:N, with GPUs first, or interp (default opencl:0)")
      ->type_name("DEVICE")
      ->check(deviceFault);
  app.add_option("--target", flags.load.target, "Use this target of the bundle, not the best for the device")
      ->type_name("TARGET");
  const auto choose = [&flags](const std::string& name) {
    for (const xirrt::Code code : xirrt::kCodes)
      if (nameOf(code) == name) flags.load.code = code;
    if (!flags.load.code)
      throw CLI::ValidationError("--code", "'" + name + "' is not source, spirv or binary");
  };
  app.add_option_function<std::string>("--code", choose, "Use this form of the kernels")
      ->type_name("source|spirv|binary");
}

void addRepeatFlags(CLI::App& app, Flags& flags) {
  app.add_option("--repeat", flags.repeat, "Run N times, and give the last outputs")->type_name("N");
  addAssignments(app, "--carry", "OUT=IN", into(flags.carries), "Between repeats, make an output an input");
  const auto advance = [&flags](const Assignment& assignment) {
    const std::string& text = assignment.value;
    const bool plus = text.starts_with('+') && !text.starts_with("+-");
    int64_t step = 0;
    const auto [end, fault] = std::from_chars(text.data() + plus, text.data() + text.size(), step);
    if (fault != std::errc() || end != text.data() + text.size())
      throw CLI::ValidationError("--advance", "the step '" + text + "' is not an integer of 64 bits");
    flags.advances.emplace_back(assignment.key, step);
  };
  addAssignments(app, "--advance", "KEY=STEP", advance, "Between repeats, add STEP to an integer input");
  app.add_option("--refresh", flags.refreshes, "Between repeats, read an input's binding again")
      ->type_name("KEY")
      ->allow_extra_args(false);
  app.add_option("--save-repeats", flags.saveRepeats, "Write every repeat's outputs, from DIR/batch-0000.out")
      ->type_name("DIR")
      ->check(emptyFault);
}

void addRunFlags(CLI::App& app, Flags& flags) {
  addAssignments(app, "--bind", "KEY=VALUE", into(flags.bindings),
                 "Bind an input, by number or name, to a list (1,2,3), a file or @FILE");
  addAssignments(app, "--output", "KEY=FILE", into(flags.outputs),
                 "Write an output as .npy, .xta, .bin, .raw, .csv, .png or text");
  app.add_flag("--check", flags.check, "Compare the outputs with the interpreter's");
  app.add_option("--tolerance", flags.tolerance, "The relative error that --check or --tune allows")
      ->type_name("X");
  addRepeatFlags(app, flags);
  app.add_flag("--time", flags.time, "Say where the time went");
  app.add_option("--trace", flags.trace, "Write a timeline for Perfetto")->type_name("FILE");
  app.add_flag("--bench", flags.bench, "Time resident runs, and print JSON instead of the outputs");
  app.add_option("--tune", flags.tune, "Time a bundle's candidates, and write the best schedule")
      ->type_name("FILE")
      ->check(emptyFault)
      ->excludes("--output", "--check", "--repeat", "--carry", "--advance", "--refresh", "--save-repeats",
                 "--time", "--trace", "--bench");
}

void checkValues(const Flags& flags) {
  if (flags.bundle.empty() && !flags.listDevices) throw CLI::RequiredError("BUNDLE");
  if (flags.repeat < 1) throw CLI::ValidationError("--repeat", "must be at least 1");
  if (flags.tolerance && !(*flags.tolerance >= 0))
    throw CLI::ValidationError("--tolerance", "must be at least 0");
  if (flags.tolerance && !flags.check && flags.tune.empty())
    throw CLI::ValidationError("--tolerance requires --check or --tune");
  if (!flags.tune.empty() && !flags.device.starts_with("opencl:"))
    throw CLI::ValidationError("--tune", "takes an OpenCL device");
  if (flags.bench && flags.check && !(flags.carries.empty() && flags.advances.empty()))
    throw CLI::ValidationError("--check", "cannot follow the inputs that change under --bench");
  for (const Assignment& output : flags.outputs)
    if (output.value.empty()) throw CLI::ValidationError("--output", "'" + output.key + "=' names no file");
}

}  // namespace

std::variant<Flags, int> parseFlags(int argc, const char* const* argv) {
  Flags flags;
  CLI::App app("Runs a bundle that xirc has compiled.", "xirrun");
  app.set_version_flag("--version", "xirrun " XIR_VERSION);
  app.add_option("BUNDLE", flags.bundle, "The bundle, or - for standard input")->type_name("");
  app.add_flag("--list-devices", flags.listDevices, "List the devices, and stop");
  app.add_flag("--explain", flags.explain,
               "Describe the bundle's inputs, outputs, targets and plan, and stop");
  addLoadFlags(app, flags);
  addRunFlags(app, flags);
  app.failure_message([](const CLI::App*, const CLI::Error& fault) {
    return "xirrun: error: " + xirrt::printable(fault.what()) + "\nRun xirrun --help for the flags.\n";
  });
  try {
    app.parse(argc, argv);
    checkValues(flags);
  } catch (const CLI::ParseError& fault) {
    return app.exit(fault) == 0 ? tool::kSuccess : tool::kWrongUsage;
  }
  if (flags.device == "cpu") flags.device = "interp";
  flags.load.profile = flags.time || !flags.trace.empty();
  return flags;
}

}  // namespace xirrun
