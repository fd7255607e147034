/* xirrt: runs a bundle from xirc on an OpenCL or WebGPU device, or in the interpreter. docs/embedding.md is
 * the manual.
 *
 * No function throws, aborts or prints. One that can fail returns a status, and `xirrt_message` then says
 * why. A program may be shared between threads. Sessions are independent, and each is used by one thread at a
 * time. Inputs and outputs count from 0. Items are in row order, and a bool is a byte that holds 0 or 1.
 */
#ifndef XIRRT_H
#define XIRRT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using, readability-identifier-naming): this is C. */

typedef enum xirrt_status {
  XIRRT_OK = 0,
  XIRRT_BAD_ARGUMENT = 1,  /* A wrong index, count, value or file, or a call out of order. */
  XIRRT_BAD_PROGRAM = 2,   /* The bundle cannot be read, or the source cannot be compiled. */
  XIRRT_NO_DEVICE = 3,     /* There is no such device, or no OpenCL at all. */
  XIRRT_UNFIT_DEVICE = 4,  /* The device can run none of the bundle's targets. */
  XIRRT_CHECK_FAILED = 5,  /* One of the program's run-time checks failed. The session can run again. */
  XIRRT_DEVICE_FAILED = 6, /* The driver refused a call. */
  XIRRT_OUT_OF_MEMORY = 7, /* On the host. */
  XIRRT_INTERNAL_ERROR = 8
} xirrt_status;

/* Why this thread's last failed call failed. The text lasts until the next one does. */
const char* xirrt_message(void);

/* Devices */

typedef struct xirrt_device {
  const char* id; /* "opencl:0", "webgpu:0" or "interp" */
  const char* name;
  const char* details;
} xirrt_device;

/* OpenCL's, WebGPU's, and those that were added. GPUs come first in each. The list lasts until this thread
 * asks again. */
xirrt_status xirrt_list_devices(const xirrt_device** devices, size_t* count);

typedef struct xirrt_plugin xirrt_plugin;

/* The device "interp", for `xirrt_add_device`. This one function is in libxirrt_interp. */
const xirrt_plugin* xirrt_interpreter(void);

/* Adds a device for the whole process. Its library must stay loaded. Adding it again does nothing. */
xirrt_status xirrt_add_device(const xirrt_plugin* plugin);

/* Programs */

typedef struct xirrt_program xirrt_program;

typedef enum xirrt_scalar { XIRRT_BOOL, XIRRT_I32, XIRRT_I64, XIRRT_F32, XIRRT_F64 } xirrt_scalar;

/* An input or output. */
typedef struct xirrt_port {
  const char* name;
  xirrt_scalar scalar;
  xirrt_scalar device_scalar; /* What OpenCL buffers hold. It differs only in a narrowed program. */
  size_t rank;
  const int64_t* shape;
  size_t count;
} xirrt_port;

/* Neither keeps the file or the bytes. */
xirrt_status xirrt_load_file(const char* path, xirrt_program** program);
xirrt_status xirrt_load_memory(const void* bytes, size_t size, xirrt_program** program);

/* Its sessions live on. Takes NULL. */
void xirrt_free_program(xirrt_program* program);

/* These give the number of ports, and unless `ports` is NULL, a list that lasts as long as the program. */
size_t xirrt_inputs(const xirrt_program* program, const xirrt_port** ports);
size_t xirrt_outputs(const xirrt_program* program, const xirrt_port** ports);

xirrt_status xirrt_find_input(const xirrt_program* program, const char* name, size_t* input);
xirrt_status xirrt_find_output(const xirrt_program* program, const char* name, size_t* output);

/* A target's plan in words, and its kernels as OpenCL C or PTX. NULL and "interp" mean the first target. The
 * text lasts until this thread calls the same function again. */
xirrt_status xirrt_plan(const xirrt_program* program, const char* target, const char** text);
xirrt_status xirrt_kernel_source(const xirrt_program* program, const char* target, const char** text);

/* Sessions */

typedef struct xirrt_session xirrt_session;

/* Builds the kernels and allocates the memory. A NULL `device` means "opencl:0". */
xirrt_status xirrt_open(const xirrt_program* program, const char* device, xirrt_session** session);

/* Takes NULL. */
void xirrt_close(xirrt_session* session);

/* The target that the session runs, such as "cpu". The text lasts as long as the session. */
const char* xirrt_target(const xirrt_session* session);

/* An input stays on the device until it is bound again. These items are copied, and converted if no value
 * changes; f64 may also round to f32. */
xirrt_status xirrt_bind(xirrt_session* session, size_t input, xirrt_scalar scalar, const void* items,
                        size_t count);

/* The same, but a CPU device may read the items where they lie. They must not change or go away until the
 * input is bound again or the session is closed. */
xirrt_status xirrt_lend(xirrt_session* session, size_t input, xirrt_scalar scalar, const void* items,
                        size_t count);

/* From a file in any format that xirrun reads. The file may change once this has returned. */
xirrt_status xirrt_bind_file(xirrt_session* session, size_t input, const char* path);

/* After each later run that succeeds, and unless it is then bound anew, the input takes the value of the
 * output without leaving the device, or, being a single integer, grows by `step`. */
xirrt_status xirrt_carry(xirrt_session* session, size_t output, size_t input);
xirrt_status xirrt_advance(xirrt_session* session, size_t input, int64_t step);

/* Runs `times` times, and waits for the last. After a failed check, the inputs are those of the run that
 * failed. After the device has failed, those that are carried or advance must be bound again. */
xirrt_status xirrt_run(xirrt_session* session, int64_t times);

/* How many runs have succeeded. */
int64_t xirrt_runs(const xirrt_session* session);

/* An output of the last run, provided that nothing has been bound since. It converts as `xirrt_bind` does. */
xirrt_status xirrt_read(xirrt_session* session, size_t output, xirrt_scalar scalar, void* items,
                        size_t count);

/* The same in its own scalar, in memory that lasts until the next run. A CPU device copies nothing for this.
 */
xirrt_status xirrt_view(xirrt_session* session, size_t output, const void** items);

/* The caller's own OpenCL objects. These are `cl_command_queue` and `cl_mem`, without their header. */

struct _cl_command_queue;
struct _cl_mem;

/* The session works in that queue, which must be in order, and on its device and context. */
xirrt_status xirrt_open_in_queue(const xirrt_program* program, struct _cl_command_queue* queue,
                                 xirrt_session** session);

/* Each run reads the buffer as it then stands, and never writes to it. It is retained while it is bound. */
xirrt_status xirrt_bind_buffer(xirrt_session* session, size_t input, struct _cl_mem* buffer);

/* Queues a copy of the output to the caller's buffer. */
xirrt_status xirrt_copy_output(xirrt_session* session, size_t output, struct _cl_mem* buffer);

/* The session's own buffer that begins with the output. It may be read until the next bind or run. */
xirrt_status xirrt_output_buffer(xirrt_session* session, size_t output, struct _cl_mem** buffer);

/* NOLINTEND(modernize-use-using, readability-identifier-naming) */

#ifdef __cplusplus
}
#endif

#endif
