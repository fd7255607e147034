/* Times the C interfaces beside the same work done straight through the driver, and prints "figure: value"
 * lines. xir-calls calls [EXTENSION] times small calls; xir-calls transfers moves 1 GiB each way. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <time.h>

#include "large.h"
#include "small.h"
#include "xetal_host.h"

#define CL(call) CHECK((call) == CL_SUCCESS)

typedef struct {
  const char* name;
  void (*work)(void);
  double times; /* That it does its work in one call. */
} Case;

enum { kItems = 16, kBurst = 1000, kMostRounds = 41 };
static const size_t kLargeBytes = large_in_x_count * sizeof(float);

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_kernel kernel;
static cl_mem buffers[3];
static xirrt_session *session, *carrying, *interpreting;
static float a[kItems], b[kItems], c[kItems];
static const double kWide[kItems];
static float *pinned, *ordinary;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int ascending(const void* left, const void* right) {
  return (*(const double*)left > *(const double*)right) - (*(const double*)left < *(const double*)right);
}

/* The cases take turns, so that drift touches all alike. With `bytes`, the median is printed as a rate. */
static void race(const Case* cases, size_t count, int rounds, int calls, double bytes) {
  double(*seconds)[kMostRounds] = calloc(count, sizeof *seconds);
  for (size_t i = 0; i < count; ++i) cases[i].work();
  for (int round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < count; ++i) {
      const int repeats = cases[i].times > 1 ? 1 : calls;
      const double start = now();
      for (int call = 0; call < repeats; ++call) cases[i].work();
      seconds[i][round] = (now() - start) / repeats / cases[i].times;
    }
  }
  for (size_t i = 0; i < count; ++i) {
    qsort(seconds[i], rounds, sizeof(double), ascending);
    const double median = seconds[i][rounds / 2];
    printf(bytes > 0 ? "%s: %.1f GB/s\n" : "%s: %.2f us\n", cases[i].name,
           bytes > 0 ? bytes / median / 1e9 : median * 1e6);
  }
  free(seconds);
}

/* The one that the runtime calls opencl:0. */
static void openDevice(void) {
  cl_platform_id platforms[16];
  cl_uint count = 0;
  CL(clGetPlatformIDs(16, platforms, &count));
  for (cl_uint i = 0; i < 2 * count && !device; ++i)
    clGetDeviceIDs(platforms[i % count], i < count ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_ALL, 1, &device,
                   NULL);
  CL(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof said, said, NULL));
  printf("device: %s\n", said);
  context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  queue = clCreateCommandQueue(context, device, 0, NULL);
}

static void launch(void) {
  const size_t one = 1;
  CL(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL));
}

static void driverRerun(void) {
  launch();
  CL(clFinish(queue));
}

static void driverBurst(void) {
  for (int i = 0; i < kBurst; ++i) launch();
  CL(clFinish(queue));
}

static void driverCallThrough(void (*run)(void)) {
  CL(clEnqueueWriteBuffer(queue, buffers[0], CL_FALSE, 0, sizeof a, a, 0, NULL, NULL));
  CL(clEnqueueWriteBuffer(queue, buffers[1], CL_FALSE, 0, sizeof b, b, 0, NULL, NULL));
  run();
  CL(clEnqueueReadBuffer(queue, buffers[2], CL_TRUE, 0, sizeof c, c, 0, NULL, NULL));
}

/* The header waits for the run and again for the read. One wait is the least that the driver needs. */
static void driverCall(void) { driverCallThrough(driverRerun); }
static void driverCallWithOneWait(void) { driverCallThrough(launch); }

static void rerun(void) { CHECK(xirrt_run(session, 1) == XIRRT_OK); }
static void burst(void) { CHECK(xirrt_run(session, kBurst) == XIRRT_OK); }
static void carriedBurst(void) { CHECK(xirrt_run(carrying, kBurst) == XIRRT_OK); }
static void call(void) { CHECK(small_run(session, a, b, c) == XIRRT_OK); }
static void interpretedCall(void) { CHECK(small_run(interpreting, a, b, c) == XIRRT_OK); }

static void extensionCall(void) {
  CALL("bind", whole(1), ARRAY(kFloats, kWide, kItems));
  CALL("bind", whole(2), ARRAY(kFloats, kWide, kItems));
  CALL("rerun", whole(0));
  CALL("output", whole(1));
}

static void timeCalls(const char* extensionPath) {
  const char* source =
      "kernel void add(global float16* a, global float16* b, global float16* c) { *c = *a + *b; }";
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  CL(clBuildProgram(program, 1, &device, "-w", NULL, NULL));
  kernel = clCreateKernel(program, "add", NULL);
  for (cl_uint i = 0; i < 3; ++i) {
    buffers[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof a, a, NULL);
    CL(clSetKernelArg(kernel, i, sizeof buffers[i], &buffers[i]));
  }
  xirrt_program* small = NULL;
  OK(small_load(&small));
  OK(xirrt_add_device(xirrt_interpreter()));
  OK(xirrt_open(small, "interp", &interpreting));
  OK(xirrt_open_in_queue(small, queue, &session));
  OK(xirrt_open_in_queue(small, queue, &carrying));
  OK(xirrt_carry(carrying, 0, 0));
  b[kItems - 1] = 1;
  OK(small_run(session, a, b, c));
  OK(small_run(carrying, a, b, c));
  if (extensionPath) {
    loadExtension(extensionPath);
    CALL("load", text("%a = input f32 [16]\n%b = input f32 [16]\n%c = map add %a %b\noutput %c\n"));
  }
  const Case cases[] = {{"driver, rerun and wait", driverRerun, 1},
                        {"C, rerun and wait", rerun, 1},
                        {"driver, queued rerun", driverBurst, kBurst},
                        {"C, queued rerun", burst, kBurst},
                        {"C, queued rerun with a carry", carriedBurst, kBurst},
                        {"driver, call", driverCall, 1},
                        {"driver, call with one wait", driverCallWithOneWait, 1},
                        {"C, call", call, 1},
                        {"C, call of the interpreter", interpretedCall, 1},
                        {"X_eTaL, call", extensionCall, 1}};
  race(cases, sizeof cases / sizeof *cases - !extensionPath, kMostRounds, 200, 0);
  OK(xirrt_read(carrying, 0, XIRRT_F32, c, kItems));
  CHECK(c[kItems - 1] == (float)xirrt_runs(carrying));
}

static void put(const void* from) {
  CL(clEnqueueWriteBuffer(queue, buffers[0], CL_TRUE, 0, kLargeBytes, from, 0, NULL, NULL));
}
static void get(void* to) {
  CL(clEnqueueReadBuffer(queue, buffers[0], CL_TRUE, 0, kLargeBytes, to, 0, NULL, NULL));
}
static void pinnedUp(void) { put(pinned); }
static void pinnedDown(void) { get(pinned); }
static void plainUp(void) { put(ordinary); }
static void plainDown(void) { get(ordinary); }
static void up(void) { OK(xirrt_bind(session, 0, XIRRT_F32, ordinary, large_in_x_count)); }
static void down(void) { OK(xirrt_read(session, 0, XIRRT_F32, ordinary, large_out_y_count)); }

static void downAfresh(void) {
  const void* items = NULL;
  OK(xirrt_run(session, 1));
  OK(xirrt_view(session, 0, &items));
}

static void timeTransfers(void) {
  buffers[0] = clCreateBuffer(context, 0, kLargeBytes, NULL, NULL);
  buffers[1] = clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, kLargeBytes, NULL, NULL);
  pinned = clEnqueueMapBuffer(queue, buffers[1], CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, kLargeBytes, 0, NULL,
                              NULL, NULL);
  ordinary = malloc(kLargeBytes);
  CHECK(pinned && ordinary);
  for (int i = 0; i < large_in_x_count; ++i) pinned[i] = ordinary[i] = (float)(i % 999983);
  OK(large_open(NULL, &session));
  const Case ups[] = {{"driver, upload from pinned memory", pinnedUp, 1},
                      {"driver, upload", plainUp, 1},
                      {"C, upload", up, 1}};
  race(ups, 3, 5, 1, (double)kLargeBytes);
  OK(xirrt_run(session, 1));
  const Case downs[] = {{"driver, download to pinned memory", pinnedDown, 1},
                        {"driver, download", plainDown, 1},
                        {"C, download", down, 1},
                        {"C, run and view", downAfresh, 1}};
  race(downs, 4, 5, 1, (double)kLargeBytes);
  for (int i = 0; i < large_out_y_count; ++i) CHECK(ordinary[i] == -(float)(i % 999983));
}

int main(int argc, char** argv) {
  CHECK(argc >= 2 && (!strcmp(argv[1], "calls") || !strcmp(argv[1], "transfers")));
  openDevice();
  strcmp(argv[1], "calls") ? timeTransfers() : timeCalls(argv[2]);
}
