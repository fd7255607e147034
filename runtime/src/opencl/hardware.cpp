#include "hardware.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <mutex>

namespace xirrt::opencl {
namespace {

/// Calls one of the `clGet…IDs` functions, which report having nothing to list as the fault `none`.
template <class Id>
std::vector<Id> listIds(std::string_view call, cl_int none, auto function, auto... arguments) {
  cl_uint count = 0;
  const cl_int code = function(arguments..., 0, nullptr, &count);
  if (code != none) check(code, call);
  if (code == none || count == 0) return {};
  std::vector<Id> ids(count);
  check(function(arguments..., count, ids.data(), nullptr), call);
  return ids;
}

template <class T>
T ask(cl_device_id device, cl_device_info question) {
  return query<T>("clGetDeviceInfo", clGetDeviceInfo, device, question);
}

std::string askText(cl_device_id device, cl_device_info question) {
  return queryText("clGetDeviceInfo", clGetDeviceInfo, device, question);
}

/// Before OpenCL 2.1 a driver may name an intermediate language, but the loader would call a null pointer.
bool takesSpirv(cl_device_id device, const std::string& version) {
  return clCreateProgramWithIL && version >= "OpenCL 2.1" &&
         askText(device, CL_DEVICE_IL_VERSION).find("SPIR-V") != std::string::npos;
}

void askLimits(Hardware& hardware) {
  const auto number = [&]<class T>(T, cl_device_info question) {
    return static_cast<int64_t>(std::min<uint64_t>(ask<T>(hardware.id, question), INT64_MAX));
  };
  hardware.memoryBytes = number(cl_ulong{}, CL_DEVICE_GLOBAL_MEM_SIZE);
  hardware.bufferBytes = number(cl_ulong{}, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  hardware.localBytes = number(cl_ulong{}, CL_DEVICE_LOCAL_MEM_SIZE);
  hardware.workGroup = number(size_t{}, CL_DEVICE_MAX_WORK_GROUP_SIZE);
  hardware.addressBytes = number(cl_uint{}, CL_DEVICE_ADDRESS_BITS) / CHAR_BIT;
  hardware.parameterBytes = number(size_t{}, CL_DEVICE_MAX_PARAMETER_SIZE);
  std::vector<size_t> sides =
      queryList<size_t>("clGetDeviceInfo", clGetDeviceInfo, hardware.id, CL_DEVICE_MAX_WORK_ITEM_SIZES);
  sides.resize(hardware.groupSides.size(), 1);
  std::ranges::copy(sides, hardware.groupSides.begin());
}

/// To save memory, PoCL 7.1 may repeat a load of local memory after the barrier that follows it, by when
/// another lane has overwritten the item. It may also run all lanes through a loop in step, though some leave
/// it early. Only the environment can turn these off. This runs as the runtime is loaded, which is before a
/// program can start OpenCL by itself or read the environment on another thread.
[[gnu::constructor]] void avoidDriverFaults() {
  for (const char* name : {"POCL_PREGION_VALUE_REMAT", "POCL_FORCE_PARALLEL_OUTER_LOOP"})
    setenv(name, "0", /*overwrite=*/0);
}

/// PoCL's threads sleep between launches, and Linux often wakes two on one core, which halves the speed. PoCL
/// can pin thread n to core n. That suits only a process that may use every core, and has a thread for each.
[[gnu::constructor]] void pinDriverThreads() {
  cpu_set_t allowed;
  const auto isSet = [](const char* name) { return std::getenv(name) != nullptr; };
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0 &&
      CPU_COUNT(&allowed) == sysconf(_SC_NPROCESSORS_CONF) &&
      std::ranges::none_of(
          std::array{"POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT", "POCL_MAX_COMPUTE_UNITS"}, isSet))
    setenv("POCL_AFFINITY", "1", /*overwrite=*/0);
}

}  // namespace

Hardware describeHardware(cl_device_id device) {
  auto* const platform = ask<cl_platform_id>(device, CL_DEVICE_PLATFORM);
  const auto ofPlatform = [&](cl_platform_info question) {
    return queryText("clGetPlatformInfo", clGetPlatformInfo, platform, question);
  };
  const std::string extensions = askText(device, CL_DEVICE_EXTENSIONS),
                    version = askText(device, CL_DEVICE_VERSION);
  const auto extends = [&](const char* name) { return extensions.find(name) != std::string::npos; };
  const auto type = ask<cl_device_type>(device, CL_DEVICE_TYPE);
  const auto floats = ask<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG);
  Hardware hardware{
      .id = device,
      .platformId = platform,
      .name = askText(device, CL_DEVICE_NAME),
      .platform = ofPlatform(CL_PLATFORM_NAME),
      .driver = askText(device, CL_DRIVER_VERSION),
      .versions = ofPlatform(CL_PLATFORM_VERSION) + '\n' + version,
      .gpu = (type & CL_DEVICE_TYPE_GPU) != 0,
      .cpu = (type & CL_DEVICE_TYPE_CPU) != 0,
      .bigEndian = !ask<cl_bool>(device, CL_DEVICE_ENDIAN_LITTLE),
      .outdated = version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1"),
      .distant = !ask<cl_bool>(device, CL_DEVICE_HOST_UNIFIED_MEMORY),
      .fp64 = extends("cl_khr_fp64"),
      .int64 = askText(device, CL_DEVICE_PROFILE) == "FULL_PROFILE" || extends("cles_khr_int64"),
      .roundsDivideAndSqrt = (floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0,
      .keepsSubnormals = (floats & CL_FP_DENORM) != 0,
      .fusesMultiplyAdd = (floats & CL_FP_FMA) != 0,
      .roundsToNearest = (floats & CL_FP_ROUND_TO_NEAREST) != 0 && (floats & CL_FP_INF_NAN) != 0,
  };
  askLimits(hardware);
  // A bundle's SPIR-V has 64-bit addresses.
  hardware.spirv = hardware.addressBytes == sizeof(uint64_t) && takesSpirv(device, version);
  if (extends("cl_nv_device_attribute_query")) {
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
  // One broken driver must not hide the others, nor pass for no driver.
  const auto attempt = [&](const auto& work) {
    try {
      work();
    } catch (const DeviceError& fault) {
      found.push_back({.fault = fault.what()});
    }
  };
  const auto addDevices = [&](cl_platform_id platform) {
    for (cl_device_id device : listIds<cl_device_id>("clGetDeviceIDs", CL_DEVICE_NOT_FOUND, clGetDeviceIDs,
                                                     platform, CL_DEVICE_TYPE_ALL))
      attempt([&] { found.push_back(describeHardware(device)); });
  };
  attempt([&] {
    for (cl_platform_id platform :
         listIds<cl_platform_id>("clGetPlatformIDs", CL_PLATFORM_NOT_FOUND_KHR, clGetPlatformIDs))
      attempt([&] { addDevices(platform); });
  });
  std::ranges::stable_sort(found, {}, [](const Hardware& one) {
    return one.gpu ? 0 : one.fault.empty() ? 1 : 2;
  });
  return found;
}

}  // namespace xirrt::opencl
