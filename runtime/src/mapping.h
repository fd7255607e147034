// Files that are read where they lie. Another program may write to one meanwhile, so each is remembered with
// the state that it had.
#pragma once

#include "descriptor.h"
#include "xirrt/file.h"

namespace xirrt {

FileBytes mapWhole(const Descriptor& file, const std::string& path, const struct stat& status);

}  // namespace xirrt
