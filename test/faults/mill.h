// The program that the driver's faults are tried on.
#pragma once

#include <numeric>

#include "shim.h"
#include "support.h"
#include "xir/interp/device.h"

namespace xirrt::test {

inline const std::shared_ptr<const Bundle>& mill() {
  static const auto kBundle = std::make_shared<const Bundle>(decodeBundle(readFile(XIR_MILL), XIR_MILL));
  return kBundle;
}

inline Array millState() {
  Array state(mill()->manifest.inputs[0].type);
  std::iota(state.items<int64_t>().begin(), state.items<int64_t>().end(), -100);
  return state;
}

inline Array single(int item) { return arrayOf({Scalar::I32, {}}, Longs{item}); }

/// The bytes of all the outputs.
inline std::string resultOf(Session& session) {
  std::string bytes;
  for (const Array& output : session.outputs()) bytes += asChars(output.bytes());
  return bytes;
}

inline std::string runOnce(Session& session) {
  session.bind(0, millState());
  session.bind(1, single(1));
  session.run();
  return resultOf(session);
}

inline Session interpreted() { return {mill(), xir::interpreterDevice()}; }

/// A plan that lasts as long as this does.
struct Following {
  explicit Following(const shim::Plan& plan) { shim::follow(plan); }
  Following(const Following&) = delete;
  Following& operator=(const Following&) = delete;
  ~Following() { shim::follow({}); }
};

/// The OpenCL objects of a program that embeds the runtime, on every device of the first platform.
struct Caller {
  explicit Caller(cl_command_queue_properties properties = 0) {
    cl_platform_id platform = nullptr;
    cl_uint count = 0;
    std::array<cl_device_id, 8> devices{};
    clGetPlatformIDs(1, &platform, nullptr);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, devices.size(), devices.data(), &count);
    count = std::min<cl_uint>(count, devices.size());
    const std::array<cl_context_properties, 3> named = {CL_CONTEXT_PLATFORM,
                                                        reinterpret_cast<cl_context_properties>(platform), 0};
    context = clCreateContext(named.data(), count, devices.data(), nullptr, nullptr, nullptr);
    queue = clCreateCommandQueue(context, devices.at(count - 1), properties, nullptr);
    REQUIRE(queue);
  }
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  ~Caller() {
    clFinish(queue);
    for (cl_mem buffer : buffers) clReleaseMemObject(buffer);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
  }

  cl_mem buffer(cl_mem_flags flags, std::span<std::byte> bytes) {
    return buffers.emplace_back(clCreateBuffer(context, flags, bytes.size(), bytes.data(), nullptr));
  }

  cl_context context;
  cl_command_queue queue;
  std::vector<cl_mem> buffers;
};

}  // namespace xirrt::test
