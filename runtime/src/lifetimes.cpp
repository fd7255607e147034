#include "lifetimes.h"

#include <algorithm>
#include <climits>

namespace xirrt {

Lifetimes::Lifetimes(const Target& target)
    : first_(target.buffers.size(), INT_MAX), last_(target.buffers.size(), -1) {
  for (int time = 0; time < std::ssize(target.steps); ++time) {
    const Step& step = target.steps[time];
    // A buffer that is copied whole may as well become the other.
    if (step.copy && step.copy->fromOffset == 0 && step.copy->toOffset == 0) {
      use(step.copy->from, 2 * time);
      use(step.copy->to, 2 * time + 1);
    } else {
      note(step, 2 * time);
    }
  }
  for (const int output : target.outputs) last_[output] = INT_MAX;
}

void Lifetimes::use(int buffer, int time) {
  first_[buffer] = std::min(first_[buffer], time);
  last_[buffer] = time;
}

void Lifetimes::note(const Step& step, int time) {
  const auto use = [&](int buffer) { this->use(buffer, time); };
  if (step.copy) {
    use(step.copy->from);
    return use(step.copy->to);
  }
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

}  // namespace xirrt
