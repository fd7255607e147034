#include "xir/interp/interpreter.h"

#include <fmt/core.h>

#include "walker.h"

namespace xir {

template class interp::Walker<interp::Plain>;

void requireReferences(const Program& program) {
  for (const Value& value : program.values) {
    if (value.kernel && !value.body)
      throw Error(
          fmt::format("the interpreter cannot run the kernel %{}, which has no reference", value.name));
    if (value.body) requireReferences(*value.body);
  }
}

std::vector<Array> interpret(const Program& program, std::span<const Array> inputs, Order order) {
  if (inputs.size() != program.inputs.size())
    throw Error(fmt::format("the number of inputs must be {}, not {}", program.inputs.size(), inputs.size()));
  for (size_t i = 0; i < inputs.size(); ++i)
    if (const Value& input = program.values[program.inputs[i]]; input.type != inputs[i].type())
      throw Error(
          fmt::format("%{} is {}, but was given {}", input.name, input.type.str(), inputs[i].type().str()));
  return interp::Walker(interp::Plain{.order = order}).run(program, inputs);
}

}  // namespace xir
