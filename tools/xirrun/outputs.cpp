#include "outputs.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "tool.h"
#include "xirrt/array_file.h"
#include "xirrt/image.h"
#include "xirrt/ports.h"
#include "xirrt/print.h"

namespace xirrun {
namespace {

using namespace xirrt;
namespace fs = std::filesystem;

constexpr const char* kBatchFile = "batch.out";

bool isImage(const std::string& path) { return extensionOf(path) == ".png"; }

/// Any other extension gets text, which under one of these would only mislead.
void refuseForeignFormat(const std::string& path) {
  constexpr std::string_view kForeign[] = {
      ".npz",  ".h5", ".hdf5", ".mat", ".pt",   ".pth", ".pkl", ".safetensors", ".parquet", ".xlsx",
      ".json", ".gz", ".zip",  ".jpg", ".jpeg", ".bmp", ".gif", ".tif",         ".tiff"};
  if (std::ranges::count(kForeign, extensionOf(path)) == 0) return;
  throw Error(
      fmt::format("cannot write {}: the formats are .npy, .xta, .bin, .raw, .csv, .png and text", path));
}

void writeOutput(const std::string& path, const Array& output) {
  (isImage(path) ? writeImage : writeArray)(path, output);
}

/// Where one repeat's copy of an `--output` file goes: `out/w.npy` gives `FOLDER/w-0007.npy`.
std::string numbered(const fs::path& folder, const fs::path& file, int64_t repeat) {
  return folder / fmt::format("{}-{:04}{}", file.stem().string(), repeat, file.extension().string());
}

}  // namespace

Outputs::Outputs(const Manifest& manifest, const Flags& flags)
    : flags_(flags), files_(manifest.outputs.size()) {
  std::vector<std::string> paths;
  for (const auto& [key, path] : flags.outputs) {
    const int output = findPort(manifest.outputs, key, "output");
    refuseForeignFormat(path);
    if (isImage(path)) checkImageType(path, manifest.outputs[output].type);
    files_[output].push_back(path);
    paths.push_back(path);
  }
  if (!flags.saveRepeats.empty()) makeRepeatsFolder();
  if (!flags.trace.empty()) tool::checkOutputs({&paths.emplace_back(flags.trace), 1}, sourcesOf(flags));
  // An output may replace a bound file, as the next state does the last.
  tool::checkOutputs(paths, {&flags.bundle, 1});
}

void Outputs::makeRepeatsFolder() const {
  const std::string& folder = flags_.saveRepeats;
  std::set<fs::path> names = {kBatchFile};
  for (const Assignment& output : flags_.outputs)
    if (!names.insert(fs::path(output.value).filename()).second)
      throw Error(fmt::format("two outputs would be saved as {}", numbered(folder, output.value, 0)));
  std::error_code fault;
  fs::create_directories(folder, fault);
  if (fault) throw Error(fmt::format("cannot make the folder {}: {}", folder, fault.message()));
}

void Outputs::saveRepeat(Session& session, int64_t repeat) const {
  const std::string& folder = flags_.saveRepeats;
  streamFile(numbered(folder, kBatchFile, repeat), [&](const Sink& sink) {
    for (int i = 0; i < std::ssize(files_); ++i) {
      const Array output = session.output(i);
      if (files_[i].empty()) printArray(output, sink);
      for (const std::string& path : files_[i]) writeOutput(numbered(folder, path, repeat), output);
    }
  });
}

std::vector<int> Outputs::wanted() const {
  std::vector<int> outputs;
  for (int i = 0; i < std::ssize(files_); ++i)
    if (!flags_.bench || flags_.check || !files_[i].empty()) outputs.push_back(i);
  return outputs;
}

std::vector<Array> Outputs::download(Session& session) const {
  std::vector<Array> outputs(files_.size());
  for (const int output : wanted()) outputs[output] = session.output(output);
  return outputs;
}

// Files come first, so that nothing is printed if one cannot be written.
void Outputs::deliver(std::span<const Array> outputs) const {
  for (size_t i = 0; i < outputs.size(); ++i)
    for (const std::string& path : files_[i]) writeOutput(path, outputs[i]);
  const bool terminal = ::isatty(STDOUT_FILENO) != 0;
  for (size_t i = 0; i < outputs.size(); ++i)
    if (files_[i].empty() && !flags_.bench)
      terminal ? writeFile("-", formatAbridged(outputs[i])) : writeArray("-", outputs[i]);
}

std::vector<std::string> sourcesOf(const Flags& flags) {
  std::vector<std::string> sources = {flags.bundle};
  for (const auto& [key, value] : flags.bindings) sources.push_back(tool::fileOfBinding(value));
  return sources;
}

}  // namespace xirrun
