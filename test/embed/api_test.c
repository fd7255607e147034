/* The shared libraries' C functions. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <xirc.h>
#include <xirrt.h>

#include "check.h"
#include "tally.h"

enum { kLarge = 1 << 17 };
static const char* const kPortable[] = {"cpu", "gpu", NULL};

static xirrt_program* compile(const char* text, const xirc_options* options) {
  void* bundle = NULL;
  size_t size = 0;
  const xirrt_status status = xirc_compile(text, options, &bundle, &size);
  check(status == XIRRT_OK, text, __LINE__, xirc_message());
  xirrt_program* program = NULL;
  OK(xirrt_load_memory(bundle, size, &program));
  xirc_free(bundle);
  return program;
}

static void refuses(const char* text, xirc_options options, xirrt_status status, const char* part) {
  void* bundle = &options;
  size_t size = 1;
  CHECK(xirc_compile(text, &options, &bundle, &size) == status);
  CHECK(!bundle && size == 0);
  CONTAINS(xirc_message(), part);
}

static void devicesAreListed(const xirrt_program* tally) {
  xirrt_session* session = NULL;
  FAILS(xirrt_open(tally, "interp", &session), XIRRT_NO_DEVICE, "libxirrt_interp");
  FAILS(xirrt_open(tally, "opencl:99", &session), XIRRT_NO_DEVICE, "opencl:0");
  OK(xirrt_add_device(xirrt_interpreter()));
  OK(xirrt_add_device(xirrt_interpreter()));
  const xirrt_device* devices = NULL;
  size_t count = 0;
  OK(xirrt_list_devices(&devices, &count));
  CHECK(count >= 2 && !strcmp(devices[0].id, "opencl:0") && !strcmp(devices[count - 1].id, "interp"));
  CHECK(strcmp(devices[count - 2].id, "interp"));
}

static void programsDescribeThemselves(const xirrt_program* tally) {
  const xirrt_port* ports = NULL;
  CHECK(xirrt_inputs(tally, &ports) == 2 && xirrt_outputs(tally, NULL) == 1);
  CHECK(!strcmp(ports[0].name, "state") && ports[0].scalar == XIRRT_I64 && ports[0].shape[0] == 3);
  CHECK(ports[1].scalar == XIRRT_I32 && ports[1].rank == 0 && ports[1].count == 1);
  size_t index = 9;
  OK(xirrt_find_input(tally, "at", &index));
  CHECK(index == 1);
  FAILS(xirrt_find_output(tally, "nest", &index), XIRRT_BAD_ARGUMENT, "did you mean 'next'");
  const char *plan = NULL, *source = NULL;
  OK(xirrt_plan(tally, "cpu", &plan));
  OK(xirrt_kernel_source(tally, NULL, &source));
  CONTAINS(plan, "Target cpu");
  CONTAINS(source, "kernel void");
  FAILS(xirrt_plan(tally, "tpu", &plan), XIRRT_BAD_ARGUMENT, "no target 'tpu'");
}

static void mistakesAreStatuses(const xirrt_program* tally) {
  xirrt_program* program = NULL;
  FAILS(xirrt_load_memory("PK?", 3, &program), XIRRT_BAD_PROGRAM, "not a usable bundle");
  FAILS(xirrt_load_file("absent.bundle", &program), XIRRT_BAD_PROGRAM, "cannot read absent.bundle");
  FAILS(xirrt_load_file(NULL, &program), XIRRT_BAD_ARGUMENT, "`path` is NULL");
  FAILS(xirrt_run(NULL, 1), XIRRT_BAD_ARGUMENT, "`session` is NULL");
  xirrt_session* session = NULL;
  OK(xirrt_open(tally, "interp", &session));
  double reals[3] = {1, 2.5, 3};
  FAILS(xirrt_run(session, 1), XIRRT_BAD_ARGUMENT, "input %state is not bound");
  FAILS(xirrt_read(session, 0, XIRRT_F64, reals, 3), XIRRT_BAD_ARGUMENT, "no value until a run succeeds");
  FAILS(xirrt_bind(session, 0, XIRRT_F64, reals, 2), XIRRT_BAD_ARGUMENT, "has 3 items, not 2");
  FAILS(xirrt_bind(session, 0, XIRRT_F64, reals, 3), XIRRT_BAD_ARGUMENT, "2.5, does not fit i64");
  FAILS(xirrt_bind(session, 0, XIRRT_I64, NULL, 3), XIRRT_BAD_ARGUMENT, "`items` is NULL");
  FAILS(xirrt_bind(session, (size_t)1 << 32, XIRRT_F64, reals, 3), XIRRT_BAD_ARGUMENT, "there is no input");
  FAILS(xirrt_carry(session, 0, 1), XIRRT_BAD_ARGUMENT, "cannot be carried");
  xirrt_close(session);

  program = compile("%x = input f32 []\noutput %x\n",
                    &(xirc_options){.targets = (const char*[]){"nvidia-sm80", NULL}});
  const xirrt_status status = xirrt_open(program, NULL, &session);
  CHECK(status == XIRRT_OK ? !strcmp(xirrt_target(session), "nvidia-sm80")
                           : status == XIRRT_UNFIT_DEVICE && !session);
  xirrt_close(session);
  xirrt_free_program(program);
}

static void stateIsResident(const char* device) {
  const int64_t big = ((int64_t)1 << 60) + 1;
  int64_t state[3] = {big, 0, -big}, next[3];
  const int32_t one = 1, three = 3;
  xirrt_session* session = NULL;
  OK(tally_open(device, &session));
  OK(tally_run(session, state, &three, next));
  CHECK(next[0] == big + 1 * 100 && next[2] == 100 - big);
  state[1] = 5;
  OK(tally_run(session, NULL, &one, next));
  CHECK(next[1] == 1);
  double reals[3];
  FAILS(xirrt_read(session, 0, XIRRT_F64, reals, 3), XIRRT_BAD_ARGUMENT, "does not fit f64");

  OK(xirrt_carry(session, 0, 0));
  OK(xirrt_advance(session, 1, 1));
  FAILS(xirrt_run(session, 1000), XIRRT_CHECK_FAILED, "index 5 is outside 1..4");
  CHECK(xirrt_runs(session) == 2 + 4);
  OK(tally_run(session, NULL, &one, next));
  CHECK(next[1] == 1111 + 1);

  FILE* file = fopen("state.txt", "w");
  CHECK(file && fputs("7, 8, 9\n", file) >= 0 && fclose(file) == 0);
  OK(xirrt_bind_file(session, 0, "state.txt"));
  OK(xirrt_run(session, 1));
  OK(xirrt_read(session, 0, XIRRT_F64, reals, 3));
  CHECK(reals[0] == 17 && reals[2] == 19);
  xirrt_close(session);
}

static void largeArraysMayLieAnywhere(void) {
  const double half = 0.5;
  const xirc_constant constant = {"k", XIRRT_F64, &half, 1};
  xirrt_program* program =
      compile("%k = input f32 []\n%x = input f32 [131072]\n%y = map mul %k %x\noutput %y\n",
              &(xirc_options){.targets = kPortable, .constants = &constant, .constant_count = 1});
  xirrt_session* session = NULL;
  OK(xirrt_open(program, NULL, &session));
  xirrt_free_program(program);
  static float items[kLarge + 4];
  for (int i = 0; i < kLarge + 4; ++i) items[i] = (float)(2 * i);
  for (int shift = 0; shift < 4; ++shift) {
    OK(xirrt_lend(session, 0, XIRRT_F32, items + shift, kLarge));
    OK(xirrt_run(session, 1));
    const void* view = NULL;
    OK(xirrt_view(session, 0, &view));
    for (int i = 0; i < kLarge; ++i) CHECK(((const float*)view)[i] == (float)(i + shift));
  }
  xirrt_close(session);
}

static void theCallersOpenClIsShared(const xirrt_program* tally) {
  cl_platform_id platform;
  cl_device_id device;
  CHECK(clGetPlatformIDs(1, &platform, NULL) == CL_SUCCESS);
  CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) == CL_SUCCESS);
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  int64_t items[3] = {1, 2, 3};
  cl_mem in = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof items, items, NULL);
  cl_mem out = clCreateBuffer(context, 0, sizeof items, NULL, NULL),
         small = clCreateBuffer(context, 0, 8, NULL, NULL);
  xirrt_session *session = NULL, *stranger = NULL;
  OK(xirrt_open_in_queue(tally, queue, &session));
  OK(xirrt_open(tally, NULL, &stranger));
  FAILS(xirrt_bind_buffer(stranger, 0, in), XIRRT_BAD_ARGUMENT, "another context");
  FAILS(xirrt_bind_buffer(session, 0, small), XIRRT_BAD_ARGUMENT, "has 8 bytes, but the items take 24");

  const int64_t seven = 7;
  OK(xirrt_bind_buffer(session, 0, in));
  OK(xirrt_bind(session, 1, XIRRT_I32, &(int32_t){2}, 1));
  CHECK(clEnqueueFillBuffer(queue, in, &seven, 8, 0, 8, 0, NULL, NULL) == CL_SUCCESS);
  OK(xirrt_run(session, 1));
  cl_mem own = NULL;
  OK(xirrt_output_buffer(session, 0, &own));
  OK(xirrt_bind_buffer(session, 0, own));
  OK(xirrt_run(session, 3));
  OK(xirrt_copy_output(session, 0, out));
  xirrt_close(session);
  xirrt_close(stranger);
  CHECK(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof items, items, 0, NULL, NULL) == CL_SUCCESS);
  CHECK(items[0] == 27 && items[1] == 22 && items[2] == 23);
  CHECK(clEnqueueReadBuffer(queue, in, CL_TRUE, 0, sizeof items, items, 0, NULL, NULL) == CL_SUCCESS);
  CHECK(items[0] == 7 && items[1] == 2);
  CHECK(!clReleaseMemObject(in) && !clReleaseMemObject(out) && !clReleaseMemObject(small));
  CHECK(!clReleaseCommandQueue(queue) && !clReleaseContext(context));
}

static void theCompilerTakesSchedules(void) {
  const char* text = "%x = input f64 [2]\n%y = map neg %x\noutput %y\n";
  xirrt_program* program = compile(text, &(xirc_options){.schedule = "float = \"f32\""});
  const xirrt_port* ports = NULL;
  CHECK(xirrt_inputs(program, &ports) == 1 && ports[0].scalar == XIRRT_F64 &&
        ports[0].device_scalar == XIRRT_F32);
  xirrt_free_program(program);
  refuses("%x = inptu f32 []", (xirc_options){.name = "a.xir"}, XIRRT_BAD_PROGRAM, "a.xir:1:6: error:");
  refuses(text, (xirc_options){.schedule = "flaot = 1"}, XIRRT_BAD_PROGRAM, "did you mean `float`");
  refuses(text, (xirc_options){.targets = (const char*[]){"tpu", NULL}}, XIRRT_BAD_PROGRAM,
          "no target 'tpu'");
  refuses(NULL, (xirc_options){0}, XIRRT_BAD_ARGUMENT, "`text` is NULL");
}

static void theCompilerFillsPlaceholders(void) {
  const char* text =
      "%y = kernel opencl i32 [] grid=[1] {\n  kernel void k(global int* y) { *y = {{N}}; }\n}\noutput %y\n";
  xirrt_program* program = compile(text, &(xirc_options){.defines = (const char*[]){"N=41 + 1", NULL}});
  const char* source = NULL;
  OK(xirrt_kernel_source(program, NULL, &source));
  CONTAINS(source, "41 + 1");
  xirrt_free_program(program);
  refuses(text, (xirc_options){.defines = (const char*[]){"N", NULL}}, XIRRT_BAD_ARGUMENT, "not NAME=VALUE");
}

static void aBoundFileMayChange(void) {
  enum { kItems = 1 << 20 };
  xirrt_program* program = compile("%x = input i64 [1048576]\n%y = reduce add %x\noutput %y\n",
                                   &(xirc_options){.targets = kPortable});
  xirrt_session* session = NULL;
  OK(xirrt_open(program, NULL, &session));
  FILE* file = fopen("state.bin", "w");
  for (int i = 0; i < kItems; ++i) CHECK(fwrite(&(int64_t){1}, sizeof(int64_t), 1, file) == 1);
  CHECK(fclose(file) == 0);
  OK(xirrt_bind_file(session, 0, "state.bin"));
  CHECK(fclose(fopen("state.bin", "w")) == 0);
  int64_t sum = 0;
  OK(xirrt_run(session, 1));
  OK(xirrt_read(session, 0, XIRRT_I64, &sum, 1));
  CHECK(sum == kItems);
  xirrt_close(session);
  xirrt_free_program(program);
}

static void webGpuIsOpenedIfListed(void) {
  const xirrt_device* devices = NULL;
  size_t count = 0, at = 0;
  OK(xirrt_list_devices(&devices, &count));
  while (at < count && strcmp(devices[at].id, "webgpu:0")) ++at;
  xirrt_program* program = compile("%x = input f32 []\n%y = map neg %x\noutput %y\n",
                                   &(xirc_options){.targets = (const char*[]){"webgpu", NULL}});
  xirrt_session* session = NULL;
  CHECK(xirrt_open(program, "webgpu:0", &session) == (at < count ? XIRRT_OK : XIRRT_NO_DEVICE));
  xirrt_free_program(program);
  if (!session) return;
  float item = 3;
  OK(xirrt_bind(session, 0, XIRRT_F32, &item, 1));
  OK(xirrt_run(session, 1));
  OK(xirrt_read(session, 0, XIRRT_F32, &item, 1));
  CHECK(item == -3);
  xirrt_close(session);
}

static void theCompilerTakesXetal(void) {
  xirrt_program* program =
      compile("u:s_um := { x -> '+ r_/ x }", &(xirc_options){.language = XIRC_XETAL,
                                                             .targets = kPortable,
                                                             .function = "u:s_um",
                                                             .parameters = (const char*[]){"x:f64:3", NULL}});
  xirrt_session* session = NULL;
  double sum = 0;
  OK(xirrt_open(program, "interp", &session));
  OK(xirrt_bind(session, 0, XIRRT_I32, (int32_t[]){1, 2, 4}, 3));
  OK(xirrt_run(session, 1));
  OK(xirrt_read(session, 0, XIRRT_F64, &sum, 1));
  CHECK(sum == 7);
  xirrt_close(session);
  xirrt_free_program(program);
}

int main(void) {
  xirrt_program* tally = NULL;
  OK(tally_load(&tally));
  devicesAreListed(tally);
  programsDescribeThemselves(tally);
  mistakesAreStatuses(tally);
  stateIsResident("opencl:0");
  stateIsResident("interp");
  largeArraysMayLieAnywhere();
  theCallersOpenClIsShared(tally);
  theCompilerTakesSchedules();
  theCompilerFillsPlaceholders();
  theCompilerTakesXetal();
  aBoundFileMayChange();
  webGpuIsOpenedIfListed();
  xirrt_free_program(tally);
}
