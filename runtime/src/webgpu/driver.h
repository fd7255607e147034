// The target `webgpu` of a bundle, built for one adapter.
#pragma once

#include "../driver.h"
#include "api.h"

namespace xirrt::webgpu {

inline constexpr const char* kTarget = "webgpu";

inline bool usesHostMemory(const Adapter& adapter) {
  return adapter.type == WGPUAdapterType_CPU || adapter.type == WGPUAdapterType_IntegratedGPU;
}

/// The Error says what the bundle needs and the adapter lacks.
std::unique_ptr<Executor> load(const Adapter& adapter, const Bundle& bundle, const LoadOptions& options);

}  // namespace xirrt::webgpu
