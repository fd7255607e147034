#include "api.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <pthread.h>

#include "xirrt/device.h"

namespace xirrt::opencl {
namespace {

std::string_view likelyCause(cl_int code) {
  switch (code) {
    case CL_DEVICE_NOT_AVAILABLE: return "the device is busy or gone";
    case CL_COMPILER_NOT_AVAILABLE: return "the driver has no compiler";
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
      return "the device is out of memory; another program may be using it";
    case CL_OUT_OF_RESOURCES: return "a kernel needs more than the device has, or an earlier one crashed";
    case CL_OUT_OF_HOST_MEMORY: return "the host is out of memory";
    case CL_BUILD_PROGRAM_FAILURE: return "the driver could not build the code";
    case CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST:
    case CL_INVALID_COMMAND_QUEUE:
      return "an earlier kernel crashed, or the driver stopped it for taking too long";
    case CL_INVALID_BINARY: return "the code is not for this device";
    case CL_INVALID_KERNEL_NAME: return "the code has no such kernel";
    case CL_INVALID_ARG_INDEX:
    case CL_INVALID_ARG_VALUE:
    case CL_INVALID_ARG_SIZE:
    case CL_INVALID_KERNEL_ARGS: return "the manifest's arguments do not match the kernel's";
    case CL_INVALID_WORK_GROUP_SIZE:
    case CL_INVALID_WORK_ITEM_SIZE: return "the work-group is too large; compile with a smaller --work-group";
    case CL_INVALID_GLOBAL_WORK_SIZE: return "the launch is too large for the device";
    case CL_INVALID_BUFFER_SIZE: return "a buffer is too large for the device";
    default: return "the driver refused the call";
  }
}

bool forked = false;

bool findFunctions() {
  ::pthread_atfork(nullptr, nullptr, [] { forked = true; });
  // A program's own loader comes first, as does a simulator that was preloaded. Neither is ever closed.
  void* library = RTLD_DEFAULT;
  if (!::dlsym(library, "clGetPlatformIDs") && !(library = ::dlopen("libOpenCL.so.1", RTLD_NOW)))
    return false;
  const auto find = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(::dlsym(library, name));
    return function != nullptr;
  };
  find(clCreateProgramWithIL, "clCreateProgramWithIL");
#define XIRRT_FIND(name) &&find(name, #name)
  return true XIRRT_OPENCL_1_2_FUNCTIONS(XIRRT_FIND);
#undef XIRRT_FIND
}

}  // namespace

bool openLoader() {
  static const bool found = findFunctions();
  return found;
}

void refuseForkedChild() {
  if (forked)
    throw DeviceError("OpenCL does not survive a fork; start the process afresh, as Python's `spawn` does");
}

void fail(cl_int code, std::string_view call, std::string_view kernel) {
  throw DeviceError(fmt::format("{} failed{}{} with OpenCL error {}: {}", call,
                                kernel.empty() ? "" : " for kernel ", kernel, code, likelyCause(code)));
}

Context retain(cl_context context) {
  check(clRetainContext(context), "clRetainContext");
  return Context(context);
}

Queue retain(cl_command_queue queue) {
  check(clRetainCommandQueue(queue), "clRetainCommandQueue");
  return Queue(queue);
}

KernelObject createKernel(const Program& program, const std::string& name) {
  cl_int code = CL_SUCCESS;
  KernelObject kernel(clCreateKernel(program.get(), name.c_str(), &code));
  check(code, "clCreateKernel", name);
  return kernel;
}

}  // namespace xirrt::opencl
