#include "lifetimes.h"

#include <algorithm>
#include <climits>

namespace xirrt::opencl {

Lifetimes::Lifetimes(const Target& target)
    : first_(target.buffers.size(), INT_MAX), last_(target.buffers.size(), -1) {
  for (int time = 0; time < std::ssize(target.steps); ++time) note(target.steps[time], time);
  for (const int output : target.outputs) last_[output] = INT_MAX;
}

void Lifetimes::note(const Step& step, int time) {
  const auto use = [&](int buffer) {
    first_[buffer] = std::min(first_[buffer], time);
    last_[buffer] = time;
  };
  if (step.launch) {
    for (const Argument& argument : step.launch->arguments)
      if (argument.kind == Argument::Kind::Buffer) use(argument.index);
    return;
  }
  const Loop& loop = *step.loop;
  use(loop.carry.initial);
  use(loop.carry.result);
  if (loop.dynamicTrips || loop.trips > 1) use(loop.carry.spare);
  if (loop.dynamicTrips) use(loop.dynamicTrips->buffer);
  for (const Step& inner : loop.body) note(inner, time);
}

}  // namespace xirrt::opencl
