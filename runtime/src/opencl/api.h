// OpenCL's C API, opened on demand, with owned handles and its return codes as Errors.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <CL/cl_ext.h>

#include <string>
#include <string_view>
#include <vector>

#include "../foreign.h"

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

XIRRT_OPENCL_1_2_FUNCTIONS(XIRRT_DECLARE_FUNCTION)
XIRRT_DECLARE_FUNCTION(clCreateProgramWithIL)  // Stays null with a loader older than OpenCL 2.1.

/// Whether the machine has an OpenCL loader. Nothing else here may be called until this has said so.
bool openLoader();

inline constexpr char kLibrary[] = "OpenCL";
inline void refuseForkedChild() { ForkWatch<kLibrary>::refuseChild(); }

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

/// The same for a list.
template <class T>
std::vector<T> queryList(std::string_view call, auto function, auto... arguments) {
  size_t bytes = 0;
  check(function(arguments..., 0, nullptr, &bytes), call);
  std::vector<T> list(bytes / sizeof(T));
  if (bytes > 0) check(function(arguments..., bytes, list.data(), nullptr), call);
  return list;
}

std::string queryText(std::string_view call, auto function, auto... arguments) {
  const std::vector<char> list = queryList<char>(call, function, arguments...);
  std::string text(list.begin(), list.end());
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
