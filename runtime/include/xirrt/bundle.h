// A bundle in memory, and its form as one zip file. The same bundle always gives the same bytes.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "xirrt/manifest.h"

namespace xirrt {

struct Bundle {
  Manifest manifest;
  std::map<std::string, std::string> files;  ///< Everything but the manifest, by name.
};

std::string encodeBundle(const Bundle& bundle);

/// Checks the whole bundle: checksums, the format, and every number that refers to something. `name` is for
/// errors.
Bundle decodeBundle(std::string_view bytes, const std::string& name);

/// Throws an Error unless every number and file name refers to something that suits its use.
void validateBundle(const Bundle& bundle);

}  // namespace xirrt
