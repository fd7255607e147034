#include "shim.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <set>
#include <sstream>
#include <tuple>

namespace shim {
namespace {

Plan planOfEnvironment() {
  Plan plan;
  const char* text = std::getenv("XIR_SHIM");
  std::istringstream words(text ? text : "");
  for (std::string word; words >> word;) {
    const std::string key = word.substr(0, word.find('=')), value = word.substr(key.size() + 1);
    if (key == "fail") {
      plan.function = value.substr(0, value.find(':'));
      std::sscanf(value.c_str(), "%*[^:]:%ld:%d", &plan.failedCall, &plan.code);
    } else if (key == "driver") {
      plan.answers[CL_DRIVER_VERSION] = value + '\0';
    } else {
      const std::map<std::string, cl_uint> questions = {{"device-work-group", CL_DEVICE_MAX_WORK_GROUP_SIZE},
                                                        {"kernel-work-group", CL_KERNEL_WORK_GROUP_SIZE},
                                                        {"type", CL_DEVICE_TYPE},
                                                        {"memory", CL_DEVICE_GLOBAL_MEM_SIZE}};
      plan.answer(questions.at(key), cl_ulong{std::stoul(value)});
    }
  }
  return plan;
}

Plan plan = planOfEnvironment();
Record seen;
long handles = 0;
bool queued = false;
std::map<cl_mem, std::pair<uintptr_t, uintptr_t>> overHostMemory;
std::set<cl_event> terminated;
std::map<cl_kernel, std::set<cl_uint>> unsetArguments;

void* realFunction(const char* name) {
  static void* const kLoader = ::dlopen("libOpenCL.so.1", RTLD_NOW);
  return ::dlsym(kLoader, name);
}

bool fails(const std::string& name) {
  ++seen.byFunction[name];
  if (plan.function.empty() || plan.function == name) ++seen.calls;
  if (!seen.firstFailed.empty()) return plan.forGood;
  if (plan.failedCall == 0 || seen.calls != plan.failedCall) return false;
  seen.firstFailed = name;
  return true;
}

/// A lost device touches no memory, so the real one is brought to rest.
void settle(cl_command_queue queue) {
  if (!plan.forGood) return;
  reinterpret_cast<decltype(&clFinish)>(realFunction("clFinish"))(queue);
  queued = false;
}

template <class T, class... Arguments>
T firstOf(Arguments... arguments) {
  T found{};
  (
      [&] {
        if constexpr (std::is_same_v<T, Arguments>) found = found ? found : arguments;
      }(),
      ...);
  return found;
}

template <class... Arguments>
cl_int command(const char* name, cl_int (*real)(Arguments...), Arguments... arguments) {
  if (!fails(name)) return real(arguments...);
  if (auto* const queue = firstOf<cl_command_queue>(arguments...)) settle(queue);
  return plan.code;
}

template <class... Arguments>
cl_int enqueue(const char* name, bool blocks, cl_int (*real)(Arguments...), Arguments... arguments) {
  const cl_int code = command(name, real, arguments...);
  if (code != CL_SUCCESS) return code;
  if (blocks || std::strcmp(name, "clEnqueueWriteBuffer") != 0) queued = !blocks;
  if (const cl_event* const event = firstOf<cl_event*>(arguments...)) {
    ++handles;
    if (plan.terminated == name) terminated.insert(*event);
  }
  return code;
}

/// The last argument takes the code.
template <class Handle, class... Arguments>
Handle create(const char* name, Handle (*real)(Arguments...), Arguments... arguments) {
  if (fails(name)) {
    if (cl_int* const code = std::get<sizeof...(Arguments) - 1>(std::tuple(arguments...))) *code = plan.code;
    return nullptr;
  }
  const Handle handle = real(arguments...);
  if (handle) ++handles;
  return handle;
}

/// The last four arguments are the question, and the room, the address and the size of the answer.
template <class... Arguments>
cl_int inform(const char* name, cl_int (*real)(Arguments...), Arguments... arguments) {
  constexpr size_t kCount = sizeof...(Arguments);
  const std::tuple all(arguments...);
  const auto found = plan.answers.find(std::get<kCount - 4>(all));
  if (found == plan.answers.end()) return command(name, real, arguments...);
  const std::string& answer = found->second;
  if (void* const to = std::get<kCount - 2>(all)) {
    if (std::get<kCount - 3>(all) < answer.size()) return CL_INVALID_VALUE;
    std::memcpy(to, answer.data(), answer.size());
  }
  if (size_t* const size = std::get<kCount - 1>(all)) *size = answer.size();
  return CL_SUCCESS;
}

template <class Handle>
cl_int retain(const char* name, cl_int (*real)(Handle), Handle handle) {
  const cl_int code = command(name, real, handle);
  if (code == CL_SUCCESS) ++handles;
  return code;
}

/// Nothing can be done about a release that fails, so it happens all the same.
template <class Handle>
cl_int release(const char* name, cl_int (*real)(Handle), Handle handle) {
  --handles;
  const cl_int code = real(handle);
  return fails(name) ? plan.code : code;
}

/// A driver refuses a work-group beyond the limits that it reports.
bool exceedsLimits(cl_uint dimensions, const size_t* group) {
  size_t items = 1;
  for (cl_uint i = 0; group && i < dimensions; ++i) items *= group[i];
  for (const cl_uint question : {CL_DEVICE_MAX_WORK_GROUP_SIZE, CL_KERNEL_WORK_GROUP_SIZE}) {
    size_t limit = SIZE_MAX;
    if (plan.answers.contains(question)) std::memcpy(&limit, plan.answers[question].data(), sizeof limit);
    if (items > limit) return true;
  }
  return false;
}

}  // namespace

void follow(Plan next) {
  plan = std::move(next);
  seen = {};
  terminated.clear();
}

const Record& record() { return seen; }
long liveHandles() { return handles; }
bool busy() { return queued; }

}  // namespace shim

using namespace shim;

// NOLINTBEGIN(readability-identifier-naming): these names are OpenCL's.

#define REAL(name)                                                                     \
  [] {                                                                                 \
    static auto* const kReal = reinterpret_cast<decltype(&name)>(realFunction(#name)); \
    return kReal;                                                                      \
  }()
#define PASS(how, name, parameters, ...) \
  decltype(std::function(name))::result_type name parameters { return how(#name, REAL(name), __VA_ARGS__); }
#define INFORM(name, Object) \
  PASS(inform, name, (Object o, cl_uint q, size_t room, void* to, size_t* size), o, q, room, to, size)
#define INFORM_FOR_DEVICE(name, Object)                                                                   \
  PASS(inform, name, (Object o, cl_device_id d, cl_uint q, size_t room, void* to, size_t* size), o, d, q, \
       room, to, size)
#define COUNT(how, name, Object) PASS(how, name, (Object o), o)

INFORM(clGetCommandQueueInfo, cl_command_queue)
INFORM(clGetDeviceInfo, cl_device_id)
INFORM(clGetEventProfilingInfo, cl_event)
INFORM(clGetMemObjectInfo, cl_mem)
INFORM(clGetPlatformInfo, cl_platform_id)
INFORM(clGetProgramInfo, cl_program)
INFORM_FOR_DEVICE(clGetKernelWorkGroupInfo, cl_kernel)
INFORM_FOR_DEVICE(clGetProgramBuildInfo, cl_program)

COUNT(retain, clRetainCommandQueue, cl_command_queue)
COUNT(retain, clRetainContext, cl_context)
COUNT(retain, clRetainMemObject, cl_mem)
COUNT(release, clReleaseCommandQueue, cl_command_queue)
COUNT(release, clReleaseContext, cl_context)
COUNT(release, clReleaseEvent, cl_event)
COUNT(release, clReleaseProgram, cl_program)

using ContextCallback = void (*)(const char*, const void*, size_t, void*);
using BuildCallback = void (*)(cl_program, void*);

PASS(command, clGetPlatformIDs, (cl_uint n, cl_platform_id* ids, cl_uint* count), n, ids, count)
PASS(command, clGetDeviceIDs,
     (cl_platform_id p, cl_device_type t, cl_uint n, cl_device_id* ids, cl_uint* count), p, t, n, ids, count)
PASS(command, clFlush, (cl_command_queue q), q)

PASS(create, clCreateCommandQueue,
     (cl_context c, cl_device_id d, cl_command_queue_properties p, cl_int* code), c, d, p, code)
PASS(create, clCreateKernel, (cl_program p, const char* name, cl_int* code), p, name, code)
PASS(create, clCreateProgramWithSource,
     (cl_context c, cl_uint n, const char** texts, const size_t* sizes, cl_int* code), c, n, texts, sizes,
     code)
PASS(create, clCreateProgramWithIL, (cl_context c, const void* il, size_t size, cl_int* code), c, il, size,
     code)
PASS(create, clCreateProgramWithBinary,
     (cl_context c, cl_uint n, const cl_device_id* d, const size_t* sizes, const unsigned char** binaries,
      cl_int* each, cl_int* code),
     c, n, d, sizes, binaries, each, code)

cl_context clCreateContext(const cl_context_properties* properties, cl_uint n, const cl_device_id* devices,
                           ContextCallback callback, void* data, cl_int* code) {
  if (properties)
    return create(__func__, REAL(clCreateContext), properties, n, devices, callback, data, code);
  if (code) *code = CL_INVALID_PLATFORM;
  return nullptr;
}

cl_int clBuildProgram(cl_program program, cl_uint n, const cl_device_id* devices, const char* flags,
                      BuildCallback callback, void* data) {
  seen.buildFlags.insert(flags);
  return command(__func__, REAL(clBuildProgram), program, n, devices, flags, callback, data);
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void* value) {
  const cl_int code = command(__func__, REAL(clSetKernelArg), kernel, index, size, value);
  code == CL_SUCCESS ? void(unsetArguments[kernel].erase(index)) : void(unsetArguments[kernel].insert(index));
  return code;
}

cl_int clReleaseKernel(cl_kernel kernel) {
  unsetArguments.erase(kernel);
  return release(__func__, REAL(clReleaseKernel), kernel);
}

cl_int clWaitForEvents(cl_uint n, const cl_event* events) {
  const cl_int code = command(__func__, REAL(clWaitForEvents), n, events);
  const bool ended =
      std::any_of(events, events + n, [](cl_event event) { return terminated.contains(event); });
  return ended ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : code;
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* host, cl_int* code) {
  auto* const buffer = create(__func__, REAL(clCreateBuffer), context, flags, size, host, code);
  if (!buffer || !(flags & CL_MEM_USE_HOST_PTR)) return buffer;
  const auto start = reinterpret_cast<uintptr_t>(host);
  for (const auto& [other, range] : overHostMemory)
    if (start < range.second && range.first < start + size) ++seen.overlapping;
  overHostMemory[buffer] = {start, start + size};
  return buffer;
}

cl_int clReleaseMemObject(cl_mem buffer) {
  if (overHostMemory.erase(buffer) > 0 && queued) ++seen.releasedInUse;
  return release(__func__, REAL(clReleaseMemObject), buffer);
}

cl_int clFinish(cl_command_queue queue) { return enqueue(__func__, true, REAL(clFinish), queue); }

#define AFTER cl_uint n, const cl_event *after, cl_event *event

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem from, cl_bool blocks, size_t at, size_t size,
                           void* to, AFTER) {
  return enqueue(__func__, blocks, REAL(clEnqueueReadBuffer), queue, from, blocks, at, size, to, n, after,
                 event);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem to, cl_bool blocks, size_t at, size_t size,
                            const void* from, AFTER) {
  return enqueue(__func__, blocks, REAL(clEnqueueWriteBuffer), queue, to, blocks, at, size, from, n, after,
                 event);
}

cl_int clEnqueueCopyBuffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t fromAt, size_t toAt,
                           size_t size, AFTER) {
  return enqueue(__func__, false, REAL(clEnqueueCopyBuffer), queue, from, to, fromAt, toAt, size, n, after,
                 event);
}

cl_int clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem buffer, void* mapped, AFTER) {
  return enqueue(__func__, false, REAL(clEnqueueUnmapMemObject), queue, buffer, mapped, n, after, event);
}

void* clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags, size_t at,
                         size_t size, AFTER, cl_int* code) {
  if (!fails(__func__))
    return REAL(clEnqueueMapBuffer)(queue, buffer, blocks, flags, at, size, n, after, event, code);
  if (code) *code = plan.code;
  return nullptr;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                              const size_t* first, const size_t* grid, const size_t* group, AFTER) {
  if (exceedsLimits(dimensions, group)) return CL_INVALID_WORK_GROUP_SIZE;
  if (!unsetArguments[kernel].empty()) return CL_INVALID_KERNEL_ARGS;
  return enqueue(__func__, false, REAL(clEnqueueNDRangeKernel), queue, kernel, dimensions, first, grid, group,
                 n, after, event);
}

// NOLINTEND(readability-identifier-naming)
