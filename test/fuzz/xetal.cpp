// An input is X_eTaL, and then perhaps a function and its parameters. What it translates to must be sound
// XIR.
#include "xir/xetal/xetal.h"

#include "round_trip.h"

void fuzz::attempt(std::string_view input) {
  // Libraries and data come from the working folder alone.
  if (input.find("\"/") != std::string_view::npos || input.find("..") != std::string_view::npos) return;
  const std::vector<std::string> parts = partsOf(input);
  xir::xetal::Source source{.text = parts[0], .name = "input.xtl"};
  if (parts.size() > 1) source.function = parts[1];
  for (size_t i = 2; i < parts.size(); ++i) source.parameters.push_back(xir::xetal::parseParameter(parts[i]));
  checkRoundTrip(xir::xetal::translate(source));
}
