// What xirrun says about devices, bundles and runs, for people and as JSON. Each text ends in a newline.
#pragma once

#include <span>
#include <string>

#include "timing.h"
#include "xirrt/device.h"
#include "xirrt/roofline.h"
#include "xirrt/tuner.h"

namespace xirrun {

std::string deviceList(std::span<const xirrt::Device> devices);

/// With a `target`, only that one's plan is shown.
std::string explanation(const xirrt::Bundle& bundle, const std::string& target);

std::string timeTable(const xirrt::Device& device, const xirrt::Report& report, std::span<const Phase> phases,
                      const xirrt::Roofline& roofline);

std::string tuningTable(const xirrt::Tuned& tuned);

/// In the Trace Event format. The report's timeline begins at `runStart`, on the phases' clock.
std::string traceJson(const xirrt::Device& device, const xirrt::Report& report, std::span<const Phase> phases,
                      double runStart);

std::string benchJson(const xirrt::Device& device, const xirrt::Report& report, double setupSeconds,
                      double runSeconds);

}  // namespace xirrun
