/* The small call through the header, as a library, so that it can take turns with Python's in one process. */
#include "small.h"

static xirrt_session* session;

int open_small(const char* device) {
  xirrt_close(session);
  return xirrt_add_device(xirrt_interpreter()) || small_open(device, &session);
}

int call_small(void) {
  static float a[small_in_a_count], b[small_in_b_count], c[small_out_c_count];
  return small_run(session, a, b, c);
}
