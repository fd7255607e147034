/* Sessions on several threads at once, with the runtime and the interpreter built for ThreadSanitizer. */
#include <pthread.h>

#include "check.h"
#include "tally.h"

enum { kThreads = 4, kRounds = 3 };

static xirrt_program* shared;

static void useSession(const char* device, int64_t seed) {
  xirrt_session* session = NULL;
  OK(seed % 2 ? xirrt_open(shared, device, &session) : tally_open(device, &session));
  const int64_t state[3] = {seed, 0, 0};
  int64_t next[3];
  const int32_t good = 2, bad = 100 + (int32_t)seed;
  char message[32];
  snprintf(message, sizeof message, "index %d is", bad);
  FAILS(tally_run(session, state, &bad, next), XIRRT_CHECK_FAILED, message);
  OK(xirrt_carry(session, 0, 0));
  OK(tally_run(session, NULL, &good, NULL));
  OK(xirrt_run(session, 99));
  OK(xirrt_read(session, 0, XIRRT_I64, next, 3));
  CHECK(next[0] == seed + 1000 && next[1] == 1000);
  CONTAINS(xirrt_message(), message);
  const char* plan = NULL;
  OK(xirrt_plan(shared, xirrt_target(session), &plan));
  CONTAINS(plan, "%next");
  xirrt_close(session);
}

static void* work(void* number) {
  OK(xirrt_add_device(xirrt_interpreter()));
  const xirrt_device* devices = NULL;
  size_t count = 0;
  OK(xirrt_list_devices(&devices, &count));
  for (int round = 0; round < kRounds; ++round) {
    useSession(devices[0].id, (intptr_t)number * kRounds + round);
    useSession(devices[count - 1].id, (intptr_t)number * kRounds + round);
  }
  return NULL;
}

int main(void) {
  OK(tally_load(&shared));
  pthread_t threads[kThreads];
  for (intptr_t i = 0; i < kThreads; ++i) CHECK(pthread_create(&threads[i], NULL, work, (void*)i) == 0);
  for (int i = 0; i < kThreads; ++i) CHECK(pthread_join(threads[i], NULL) == 0);
  xirrt_free_program(shared);
}
