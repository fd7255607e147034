// What every interface asks of a bundle: its ports by name or number, arrays made to fit them, and its
// targets as text.
#pragma once

#include "xirrt/session.h"

namespace xirrt {

/// The position of the port that a KEY means; see `findKey`. `what` is "input" or "output".
int findPort(std::span<const Port> ports, std::string_view key, std::string_view what);

/// Throws an Error if there is no such port.
const Port& portAt(std::span<const Port> ports, int index, std::string_view what);

/// The array as the input `name` needs it. Its shape must be the input's; its items convert as in
/// `convertItems`.
Array fitInput(const Array& array, const Type& want, const std::string& name);

/// Binds what `fitInput` gives.
void bindConverted(Session& session, int input, const Array& array, Binding binding);

/// A target's plan in words, and its kernels as OpenCL C or PTX. No name, or `interp`, means the first
/// target.
std::string planOf(const Bundle& bundle, std::string_view target);
std::string kernelsOf(const Bundle& bundle, std::string_view target);

}  // namespace xirrt
