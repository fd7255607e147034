#include "imports.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "xir/ir/diagnostic.h"
#include "xir/xetal/xetal.h"
#include "xirrt/encoding.h"
#include "xirrt/file.h"

namespace xir::xetal {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostImports = 1000;

bool isFile(const std::string& path) {
  std::error_code missing;
  return path.find('\0') == std::string::npos && fs::is_regular_file(path, missing);
}

/// The same for every path to one file.
std::string identityOf(const std::string& path) {
  std::error_code missing;
  return fs::canonical(path, missing).string();
}

std::vector<std::string> candidates(const File& importer, const std::string& library,
                                    const std::vector<std::string>& folders) {
  if (library.ends_with(".xtl")) return {pathBeside(importer.name, library)};
  std::vector<std::string> paths = {pathBeside(importer.name, library + ".xtl")};
  if (library.find('/') != std::string::npos) return {paths[0], pathBeside(importer.name, library)};
  for (const std::string& folder : folders) paths.push_back((fs::path(folder) / (library + ".xtl")).string());
  return paths;
}

std::string notFound(const std::vector<std::string>& paths, const std::string& library) {
  std::string tried;
  for (const std::string& path : paths) {
    if (isFile(path + 'm'))
      return fmt::format("{}m holds macros, which are outside the subset that compiles", path);
    tried += (tried.empty() ? "" : ", ") + path;
  }
  return fmt::format("cannot find the library {}; add its folder with -I or XETAL_PATH (tried {})",
                     excerpt(library), tried);
}

}  // namespace

Modules::Modules(Tree& tree, std::vector<std::string> folders, bool whole)
    : tree_(tree), folders_(std::move(folders)), whole_(whole) {
  folders_.emplace_back("userlibs");
  const char* variable = std::getenv("XETAL_PATH");
  for (std::string_view list = variable ? variable : ""; !list.empty();) {
    const std::string_view folder = list.substr(0, list.find(':'));
    if (!folder.empty()) folders_.emplace_back(folder);
    list.remove_prefix(std::min(folder.size() + 1, list.size()));
  }
}

const Module& Modules::read(const std::string& name, std::string_view text, bool isLibrary) {
  Module& module = modules_.emplace_back();
  module.file = &addFile(tree_, name, text, isLibrary);
  module.statements = parse(*module.file, tree_);
  const bool strict = whole_ && !isLibrary;
  for (const TopLevel& top : module.statements) {
    if (top.fault && strict) fail(top.fault->place, top.fault->message);
    if (isLibrary && !top.fault && !top.import && !top.statement.target)
      fail(top.statement.place, "a library cannot hold a top-level expression");
    if (!top.statement.target) continue;
    forEachBinding(*top.statement.target, [&](Binding& binding) {
      const auto [first, isNew] = module.definitions.try_emplace(binding.name, Definition{&binding, &top});
      if (!isNew) first->second.repeated = &binding;
    });
  }
  byPath_[identityOf(name)] = &module;
  reading_.push_back(module.file);
  for (const TopLevel& top : module.statements)
    if (top.import) import(module, top);
  reading_.pop_back();
  module.order = finished_++;
  return module;
}

void Modules::import(Module& importer, const TopLevel& statement) {
  const Place& place = statement.statement.place;
  const auto [entry, isNew] = importer.libraries.try_emplace(statement.import->alias);
  const auto paths = candidates(*importer.file, statement.import->library, folders_);
  const auto path = std::find_if(paths.begin(), paths.end(), isFile);
  try {
    if (statement.fault) fail(statement.fault->place, statement.fault->message);
    if (path == paths.end()) fail(place, notFound(paths, statement.import->library));
    const Module* module = &load(*path, place);
    if (!isNew && entry->second.module != module)
      fail(place, fmt::format("the alias {} already names another library", entry->first));
    entry->second.module = module;
  } catch (const Error& error) {
    if (whole_ && (path != paths.end() || !importer.file->isLibrary)) throw;
    entry->second = {.error = error.what()};
  }
}

const Module& Modules::load(const std::string& path, const Place& place) {
  const auto known = byPath_.find(identityOf(path));
  if (known != byPath_.end() && known->second->order >= 0) return *known->second;
  if (known != byPath_.end()) {
    std::string cycle;
    for (const File* file : reading_)
      if (file == known->second->file || !cycle.empty()) cycle += file->shortName + " -> ";
    fail(place, "the imports form a cycle: " + cycle + known->second->file->shortName);
  }
  if (reading_.size() > kMostImports)
    fail(place, fmt::format("imports nest more than {} deep", kMostImports));
  return read(path, readText(path, kMostSourceBytes), true);
}

const File& addFile(Tree& tree, const std::string& name, std::string_view text, bool isLibrary) {
  if (text.size() > kMostSourceBytes)
    throw Error(fmt::format("{}:1:1: error: the text is larger than the limit of {} MiB", name,
                            kMostSourceBytes >> 20));
  // It goes into run-time messages, which are UTF-8.
  return tree.files.emplace_back(
      File{name, xirrt::sourceText(name, text), excerpt(fs::path(name).filename().string()), isLibrary});
}

std::string pathBeside(const std::string& neighbour, const std::string& path) {
  return (fs::path(neighbour).parent_path() / path).string();
}

std::string readText(const std::string& path, size_t mostBytes) {
  if (!isFile(path)) throw Error("there is no file " + path);
  return xirrt::readFile(path == "-" ? "./-" : path, mostBytes);
}

void failRepeated(const Binding& first, const Binding& second) {
  fail(second.place,
       fmt::format("{} is already bound, on line {}", excerpt(first.name), first.place.position.line));
}

}  // namespace xir::xetal
