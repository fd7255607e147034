// What a device can do at best, measured with small built-in kernels.
#pragma once

#include "xirrt/device.h"

namespace xirrt {

/// Each rate is for one second, and is 0 if the device cannot run its kernel.
struct Roofline {
  double bytes = 0;                   ///< Read and written by a copy that no cache holds.
  double flopsF32 = 0, flopsF64 = 0;  ///< Two for each plain multiply-add.
};

/// `device` is an OpenCL device. Measuring takes a second or two, so the result is kept with the built
/// kernels.
Roofline measureRoofline(const Device& device, const std::string& cacheFolder = defaultCacheFolder());

}  // namespace xirrt
