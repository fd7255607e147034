// Where a run's outputs go: to files, to standard output, and to the folder of `--save-repeats`.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "flags.h"
#include "xirrt/session.h"

namespace xirrun {

class Outputs {
 public:
  /// Finds the faults that need no run, and makes the folder.
  Outputs(const xirrt::Manifest& manifest, const Flags& flags);

  void saveRepeat(xirrt::Session& session, int64_t repeat) const;

  /// The outputs that something will look at.
  std::vector<int> wanted() const;
  /// Any other stays on the device, and is empty here.
  std::vector<xirrt::Array> download(xirrt::Session& session) const;
  void deliver(std::span<const xirrt::Array> outputs) const;

 private:
  void makeRepeatsFolder() const;

  const Flags& flags_;
  std::vector<std::vector<std::string>> files_;  ///< By output. One with none is printed.
};

/// The files that a run reads, any of which a report or a schedule must not replace.
std::vector<std::string> sourcesOf(const Flags& flags);

}  // namespace xirrun
