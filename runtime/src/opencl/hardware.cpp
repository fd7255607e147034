#include "hardware.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>

namespace xirrt::opencl {
namespace {

/// Calls one of the `clGet…IDs` functions. They report having nothing to list as a fault, and one broken
/// driver must not hide the others, so any fault gives an empty list.
template <class Id>
std::vector<Id> listIds(auto function, auto... arguments) {
  cl_uint count = 0;
  if (function(arguments..., 0, nullptr, &count) != CL_SUCCESS) return {};
  std::vector<Id> ids(count);
  if (function(arguments..., count, ids.data(), nullptr) != CL_SUCCESS) return {};
  return ids;
}

template <class T>
T ask(cl_device_id device, cl_device_info question) {
  return query<T>("clGetDeviceInfo", clGetDeviceInfo, device, question);
}

/// To save memory, PoCL 7.1 may repeat a load of local memory after the barrier that follows it, by when
/// another lane has overwritten the item. Only the environment can turn that off. This runs as the runtime is
/// loaded, which is before a program can start OpenCL by itself or read the environment on another thread.
[[gnu::constructor]] void avoidDriverFaults() { setenv("POCL_PREGION_VALUE_REMAT", "0", /*overwrite=*/0); }

}  // namespace

Hardware describeHardware(cl_device_id device) {
  auto* const platform = ask<cl_platform_id>(device, CL_DEVICE_PLATFORM);
  const auto text = [&](cl_device_info question) { return queryText(clGetDeviceInfo, device, question); };
  const auto bytes = [&](cl_device_info question) {
    return static_cast<int64_t>(ask<cl_ulong>(device, question));
  };
  const auto has = [&](cl_device_info question, cl_bitfield bit) {
    return (ask<cl_bitfield>(device, question) & bit) != 0;
  };
  const std::string extensions = text(CL_DEVICE_EXTENSIONS);
  constexpr size_t kMostDimensions = 16;
  const size_t firstDimension =
      ask<std::array<size_t, kMostDimensions>>(device, CL_DEVICE_MAX_WORK_ITEM_SIZES)[0];
  Hardware hardware{
      .id = device,
      .name = text(CL_DEVICE_NAME),
      .platform = queryText(clGetPlatformInfo, platform, CL_PLATFORM_NAME),
      .driver = text(CL_DRIVER_VERSION),
      .versions =
          queryText(clGetPlatformInfo, platform, CL_PLATFORM_VERSION) + '\n' + text(CL_DEVICE_VERSION),
      .gpu = has(CL_DEVICE_TYPE, CL_DEVICE_TYPE_GPU),
      .cpu = has(CL_DEVICE_TYPE, CL_DEVICE_TYPE_CPU),
      .distant = !ask<cl_bool>(device, CL_DEVICE_HOST_UNIFIED_MEMORY),
      .fp64 = extensions.find("cl_khr_fp64") != std::string::npos,
      .spirv = clCreateProgramWithIL && text(CL_DEVICE_IL_VERSION).find("SPIR-V") != std::string::npos,
      .roundsDivideAndSqrt = has(CL_DEVICE_SINGLE_FP_CONFIG, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT),
      .keepsSubnormals = has(CL_DEVICE_SINGLE_FP_CONFIG, CL_FP_DENORM),
      .fusesMultiplyAdd = has(CL_DEVICE_SINGLE_FP_CONFIG, CL_FP_FMA),
      .roundsToNearest = has(CL_DEVICE_SINGLE_FP_CONFIG, CL_FP_ROUND_TO_NEAREST) &&
                         has(CL_DEVICE_SINGLE_FP_CONFIG, CL_FP_INF_NAN),
      .memoryBytes = bytes(CL_DEVICE_GLOBAL_MEM_SIZE),
      .bufferBytes = bytes(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
      .localBytes = bytes(CL_DEVICE_LOCAL_MEM_SIZE),
      .workGroup =
          static_cast<int64_t>(std::min(ask<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE), firstDimension)),
  };
  if (extensions.find("cl_nv_device_attribute_query") != std::string::npos) {
    hardware.computeCapability =
        static_cast<int>(10 * ask<cl_uint>(device, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) +
                         ask<cl_uint>(device, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV));
  }
  return hardware;
}

std::vector<Hardware> findHardware() {
  refuseForkedChild();
  // Drivers start up within these calls, and not all of them do so safely on two threads.
  static std::mutex startingUp;
  const std::scoped_lock lock(startingUp);
  std::vector<Hardware> found;
  if (!openLoader()) return found;
  for (cl_platform_id platform : listIds<cl_platform_id>(clGetPlatformIDs))
    for (cl_device_id device : listIds<cl_device_id>(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL))
      found.push_back(describeHardware(device));
  std::ranges::stable_partition(found, &Hardware::gpu);
  return found;
}

}  // namespace xirrt::opencl
