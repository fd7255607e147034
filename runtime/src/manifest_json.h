// The manifest's JSON form, which docs/bundle.md describes.
#pragma once

#include <string>
#include <string_view>

#include "xirrt/manifest.h"

namespace xirrt {

std::string encodeManifest(const Manifest& manifest);

/// Checks the format number and each member's form, but not what the members refer to.
Manifest decodeManifest(std::string_view text);

}  // namespace xirrt
