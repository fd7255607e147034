// A program and the libraries that it imports, each read once.
#pragma once

#include <map>

#include "parser.h"

namespace xir::xetal {

struct Module;

struct Library {
  const Module* module = nullptr;
  std::string error;  ///< In place of the module. It counts only if the library is used.
};

struct Definition {
  Binding* binding;
  const TopLevel* statement;
  const Binding* repeated = nullptr;  ///< A second binding of the name, which is a fault.
};

struct Module {
  const File* file = nullptr;
  std::vector<TopLevel> statements;
  std::map<std::string, Library, std::less<>> libraries;  ///< By alias, with its colon.
  std::map<std::string_view, Definition> definitions;
  int order = -1;  ///< Greater than that of every library that it imports.
};

class Modules {
 public:
  /// With `whole`, the faults of the program's own file, and any cycle of imports, are thrown at once.
  Modules(Tree& tree, std::vector<std::string> folders, bool whole);

  const Module& read(const std::string& name, std::string_view text, bool isLibrary = false);

 private:
  void import(Module& importer, const TopLevel& statement);
  const Module& load(const std::string& path, const Place& place);

  Tree& tree_;
  std::vector<std::string> folders_;
  bool whole_;
  std::deque<Module> modules_;
  std::map<std::string, const Module*> byPath_;
  std::vector<const File*> reading_;
  int finished_ = 0;
};

const File& addFile(Tree& tree, const std::string& name, std::string_view text, bool isLibrary = false);

/// `path`, taken from the folder of the file `neighbour`.
std::string pathBeside(const std::string& neighbour, const std::string& path);

/// The text of a regular file. A fault is an Error that names it.
std::string readText(const std::string& path, size_t mostBytes);

[[noreturn]] void failRepeated(const Binding& first, const Binding& second);

}  // namespace xir::xetal
