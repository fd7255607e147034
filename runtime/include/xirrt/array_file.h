// Arrays in files: NumPy's format, X_eTaL's, raw items and text. A reader is told the type that it must give,
// and either gives exactly what the file says or throws an Error that names the place and the cause.
#pragma once

#include <string>

#include "xirrt/array.h"
#include "xirrt/file.h"

namespace xirrt {

/// Reads the VALUE of a `--bind` for the input called `name`: a list of numbers, a file, or `@` and a file.
Array readBinding(const std::string& value, const Type& want, const std::string& name);

/// Reads a file's contents; `path` gives its extension. Items that are stored as wanted are shared, not
/// copied.
Array decodeArray(const FileBytes& file, const std::string& path, const Type& want, const std::string& name);

/// Writes in the format of the extension: `.npy`, `.xta`, `.bin` or `.raw`, `.csv`, or else as printed.
void writeArray(const std::string& path, const Array& array);

}  // namespace xirrt
