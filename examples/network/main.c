/* One executable that holds a network and its weights. Without an OpenCL device, it interprets. */
#include <stdio.h>

#include "network.h"

int main(void) {
  const float x[network_in_x_count] = {0, 0, 0, 1, 1, 0, 1, 1};
  float y[network_out_y_count];

  xirrt_session* session = NULL;
  xirrt_status status = network_open("opencl:0", &session);
  if (status == XIRRT_NO_DEVICE) {
    xirrt_add_device(xirrt_interpreter());
    status = network_open("interp", &session);
  }
  if (status == XIRRT_OK) status = network_run(session, x, y);

  if (status == XIRRT_OK) {
    printf("%s: %g %g %g %g\n", xirrt_target(session), y[0], y[1], y[2], y[3]);
  } else {
    fprintf(stderr, "network: %s\n", xirrt_message());
  }
  xirrt_close(session);
  return status != XIRRT_OK;
}
