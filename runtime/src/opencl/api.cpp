#include "api.h"

#include <fmt/format.h>

#include <algorithm>

namespace xirrt::opencl {
namespace {

struct Cause {
  cl_int code;
  std::string_view name, likely;
};

constexpr std::string_view kCrashed =
    "an earlier kernel crashed, or the driver stopped it for taking too long";
constexpr std::string_view kArguments = "the manifest's arguments do not match the kernel's";
constexpr std::string_view kWorkGroup = "the work-group is too large; compile with a smaller --work-group";
constexpr std::string_view kBroken = "the driver is not properly installed, or has been reset";
constexpr std::string_view kOurs = "the runtime made a wrong call, or the driver has been reset";

#define XIRRT_CODE(code) code, #code
constexpr Cause kCauses[] = {
    {XIRRT_CODE(CL_DEVICE_NOT_FOUND), "the device is gone"},
    {XIRRT_CODE(CL_DEVICE_NOT_AVAILABLE), "the device is busy or gone"},
    {XIRRT_CODE(CL_COMPILER_NOT_AVAILABLE), "the driver has no compiler"},
    {XIRRT_CODE(CL_MEM_OBJECT_ALLOCATION_FAILURE),
     "the device is out of memory; another program may be using it"},
    {XIRRT_CODE(CL_OUT_OF_RESOURCES), "a kernel needs more than the device has, or an earlier one crashed"},
    {XIRRT_CODE(CL_OUT_OF_HOST_MEMORY), "the host is out of memory"},
    {XIRRT_CODE(CL_PROFILING_INFO_NOT_AVAILABLE), "the device cannot time its kernels"},
    {XIRRT_CODE(CL_MEM_COPY_OVERLAP), "a buffer is copied onto itself"},
    {XIRRT_CODE(CL_BUILD_PROGRAM_FAILURE), "the driver could not build the code"},
    {XIRRT_CODE(CL_MAP_FAILURE), "the host cannot pin that much memory"},
    {XIRRT_CODE(CL_MISALIGNED_SUB_BUFFER_OFFSET), "a bound sub-buffer is not aligned for the device"},
    {XIRRT_CODE(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST), kCrashed},
    {XIRRT_CODE(CL_INVALID_COMMAND_QUEUE), kCrashed},
    {XIRRT_CODE(CL_INVALID_VALUE), "the driver does not take one of the arguments"},
    {XIRRT_CODE(CL_INVALID_OPERATION), "the device lacks that feature, or a bound buffer's flags forbid it"},
    {XIRRT_CODE(CL_PLATFORM_NOT_FOUND_KHR), kBroken},
    {XIRRT_CODE(CL_INVALID_PLATFORM), kBroken},
    {XIRRT_CODE(CL_INVALID_DEVICE), kBroken},
    {XIRRT_CODE(CL_INVALID_CONTEXT), kBroken},
    {XIRRT_CODE(CL_INVALID_MEM_OBJECT), "the buffer has been released, or is none"},
    {XIRRT_CODE(CL_INVALID_BINARY), "the code is not for this device"},
    {XIRRT_CODE(CL_INVALID_BUILD_OPTIONS), "the driver is older than OpenCL 1.2"},
    {XIRRT_CODE(CL_INVALID_KERNEL_NAME), "the code has no such kernel"},
    {XIRRT_CODE(CL_INVALID_ARG_INDEX), kArguments},
    {XIRRT_CODE(CL_INVALID_ARG_VALUE), kArguments},
    {XIRRT_CODE(CL_INVALID_ARG_SIZE), kArguments},
    {XIRRT_CODE(CL_INVALID_KERNEL_ARGS), kArguments},
    {XIRRT_CODE(CL_INVALID_SAMPLER), kArguments},
    {XIRRT_CODE(CL_INVALID_DEVICE_QUEUE), kArguments},
    {XIRRT_CODE(CL_INVALID_IMAGE_SIZE), kArguments},
    {XIRRT_CODE(CL_IMAGE_FORMAT_NOT_SUPPORTED), kArguments},
    {XIRRT_CODE(CL_MAX_SIZE_RESTRICTION_EXCEEDED), kArguments},
    {XIRRT_CODE(CL_INVALID_WORK_GROUP_SIZE), kWorkGroup},
    {XIRRT_CODE(CL_INVALID_WORK_ITEM_SIZE), kWorkGroup},
    {XIRRT_CODE(CL_INVALID_GLOBAL_WORK_SIZE), "the launch is too large for the device"},
    {XIRRT_CODE(CL_INVALID_BUFFER_SIZE), "a buffer is too large for the device"},
    {XIRRT_CODE(CL_INVALID_DEVICE_TYPE), kOurs},
    {XIRRT_CODE(CL_INVALID_PROPERTY), kOurs},
    {XIRRT_CODE(CL_INVALID_QUEUE_PROPERTIES), kOurs},
    {XIRRT_CODE(CL_INVALID_HOST_PTR), kOurs},
    {XIRRT_CODE(CL_INVALID_PROGRAM), kOurs},
    {XIRRT_CODE(CL_INVALID_PROGRAM_EXECUTABLE), kOurs},
    {XIRRT_CODE(CL_INVALID_KERNEL), kOurs},
    {XIRRT_CODE(CL_INVALID_KERNEL_DEFINITION), kOurs},
    {XIRRT_CODE(CL_INVALID_WORK_DIMENSION), kOurs},
    {XIRRT_CODE(CL_INVALID_GLOBAL_OFFSET), kOurs},
    {XIRRT_CODE(CL_INVALID_EVENT), kOurs},
    {XIRRT_CODE(CL_INVALID_EVENT_WAIT_LIST), kOurs},
    {-9999, "NVIDIA's own", "a kernel read or wrote outside its buffers"},
};
#undef XIRRT_CODE

bool findFunctions() {
  ForkWatch<kLibrary>::start();
  // A program's own loader comes first, as does a simulator that was preloaded. Neither is ever closed.
  void* library = RTLD_DEFAULT;
  if (!::dlsym(library, "clGetPlatformIDs") && !(library = ::dlopen("libOpenCL.so.1", RTLD_NOW)))
    return false;
  findFunction(library, "clCreateProgramWithIL", clCreateProgramWithIL);
  return true XIRRT_OPENCL_1_2_FUNCTIONS(XIRRT_FIND_FUNCTION);
}

}  // namespace

bool openLoader() {
  static const bool found = findFunctions();
  return found;
}

void fail(cl_int code, std::string_view call, std::string_view kernel) {
  const auto* cause = std::ranges::find(kCauses, code, &Cause::code);
  throw DeviceError(fmt::format(
      "{} failed{}{} with OpenCL error {}{}", call, kernel.empty() ? "" : " for kernel ", kernel, code,
      cause == std::end(kCauses) ? ": the driver refused the call"
                                 : fmt::format(" ({}): {}", cause->name, cause->likely)));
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
