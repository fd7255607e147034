// OpenCL's C API, opened on demand, with owned handles and its return codes as Errors.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <CL/cl_ext.h>

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

namespace xirrt::opencl {

// clang-format off
#define XIRRT_OPENCL_1_2_FUNCTIONS(F) \
  F(clBuildProgram) F(clCreateBuffer) F(clCreateCommandQueue) F(clCreateContext) F(clCreateKernel) \
  F(clCreateProgramWithBinary) F(clCreateProgramWithSource) F(clEnqueueCopyBuffer) F(clEnqueueMapBuffer) \
  F(clEnqueueNDRangeKernel) F(clEnqueueReadBuffer) F(clEnqueueUnmapMemObject) F(clEnqueueWriteBuffer) \
  F(clFinish) F(clFlush) F(clGetCommandQueueInfo) F(clGetDeviceIDs) F(clGetDeviceInfo) \
  F(clGetEventProfilingInfo) F(clGetKernelWorkGroupInfo) F(clGetMemObjectInfo) F(clGetPlatformIDs) \
  F(clGetPlatformInfo) F(clGetProgramBuildInfo) F(clGetProgramInfo) F(clReleaseCommandQueue) \
  F(clReleaseContext) F(clReleaseEvent) F(clReleaseKernel) F(clReleaseMemObject) F(clReleaseProgram) \
  F(clRetainCommandQueue) F(clRetainContext) F(clRetainMemObject) F(clSetKernelArg) F(clWaitForEvents)
// clang-format on

// Within this namespace, these pointers hide the functions that the header declares. `openLoader` sets them.
#define XIRRT_DECLARE(name) inline decltype(&::name) name = nullptr;
XIRRT_OPENCL_1_2_FUNCTIONS(XIRRT_DECLARE)
XIRRT_DECLARE(clCreateProgramWithIL)  // Stays null with a loader older than OpenCL 2.1.
#undef XIRRT_DECLARE

/// Whether the machine has an OpenCL loader. Nothing else here may be called until this has said so.
bool openLoader();

/// Throws a DeviceError in a child that was forked after that. It lacks the drivers' threads, and would hang.
void refuseForkedChild();

template <class Raw, auto& Release>
struct Releaser {
  void operator()(Raw handle) const { Release(handle); }
};
template <class Raw, auto& Release>
using Handle = std::unique_ptr<std::remove_pointer_t<Raw>, Releaser<Raw, Release>>;

using Context = Handle<cl_context, clReleaseContext>;
using Queue = Handle<cl_command_queue, clReleaseCommandQueue>;
using Program = Handle<cl_program, clReleaseProgram>;
using KernelObject = Handle<cl_kernel, clReleaseKernel>;
using Memory = Handle<cl_mem, clReleaseMemObject>;
using Event = Handle<cl_event, clReleaseEvent>;

/// Throws a DeviceError that names the call, the kernel if there is one, the code and its likely cause.
[[noreturn]] void fail(cl_int code, std::string_view call, std::string_view kernel);

inline void check(cl_int code, std::string_view call, std::string_view kernel = "") {
  if (code != CL_SUCCESS) fail(code, call, kernel);
}

/// Calls one of the functions that give a handle and take the address of their return code last.
template <class Owner, class... Parameters>
Owner create(std::string_view call, typename Owner::pointer (*function)(Parameters...), auto... arguments) {
  cl_int code = CL_SUCCESS;
  Owner handle(function(arguments..., &code));
  check(code, call);
  return handle;
}

/// Calls one of the `clGet…Info` functions for a value of fixed size.
template <class T>
T query(std::string_view call, auto function, auto... arguments) {
  T value{};
  check(function(arguments..., sizeof value, &value, nullptr), call);
  return value;
}

/// The same for text, which is empty if the driver does not know the question.
std::string queryText(auto function, auto... arguments) {
  size_t size = 0;
  if (function(arguments..., 0, nullptr, &size) != CL_SUCCESS) return "";
  std::string text(size, '\0');
  if (function(arguments..., size, text.data(), nullptr) != CL_SUCCESS) return "";
  return text.erase(text.find_last_not_of(std::string_view(" \n\0", 3)) + 1);
}

template <class T>
T queryQueue(cl_command_queue queue, cl_command_queue_info question) {
  return query<T>("clGetCommandQueueInfo", clGetCommandQueueInfo, queue, question);
}

/// One more owner for the caller's handle.
Context retain(cl_context context);
Queue retain(cl_command_queue queue);

KernelObject createKernel(const Program& program, const std::string& name);

}  // namespace xirrt::opencl
