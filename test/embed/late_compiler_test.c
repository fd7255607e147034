/* Opens the compiler's library, whose path is the argument, after a driver has brought another Clang. */
#include <dlfcn.h>
#include <xirc.h>

#include "check.h"

int main(int argc, char** argv) {
  const xirrt_device* devices = NULL;
  size_t count = 0;
  OK(xirrt_list_devices(&devices, &count));
  void* library = dlopen(argv[argc - 1], RTLD_NOW);
  CHECK(library != NULL);
  __typeof__(&xirc_compile) compile = dlsym(library, "xirc_compile");
  void* bundle = NULL;
  size_t size = 0;
  CHECK(compile("%x = input f32 []\n%y = map neg %x\noutput %y\n", NULL, &bundle, &size) == XIRRT_OK);

  xirrt_program* program = NULL;
  xirrt_session* session = NULL;
  float item = 3;
  OK(xirrt_load_memory(bundle, size, &program));
  OK(xirrt_open(program, NULL, &session));
  OK(xirrt_bind(session, 0, XIRRT_F32, &item, 1));
  OK(xirrt_run(session, 1));
  OK(xirrt_read(session, 0, XIRRT_F32, &item, 1));
  CHECK(item == -3);
  xirrt_close(session);
  xirrt_free_program(program);
}
