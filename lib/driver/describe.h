// The parts of a bundle that are the same for every target.
#pragma once

#include "xir/ir/program.h"
#include "xir/schedule/schedule.h"
#include "xirrt/bundle.h"

namespace xir {

/// Adds the ports, and the program for the interpreter.
void describeProgram(xirrt::Bundle& bundle, Program program, const Schedule& schedule);

/// Gives the name of a file that holds `bytes`, which the targets and the interpreter share.
std::string keepBytes(xirrt::Bundle& bundle, std::string_view bytes);

}  // namespace xir
