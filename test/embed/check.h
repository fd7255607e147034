/* Assertions for the tests that are written in C, as users' programs are. The first that fails ends the test.
 */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline void check(int holds, const char* claim, int line, const char* detail) {
  if (holds) return;
  fprintf(stderr, "line %d: not so: %s\n%s\n", line, claim, detail);
  exit(1);
}

#define CHECK(claim) check((claim), #claim, __LINE__, "")
#define CONTAINS(text, part) check(strstr((text), (part)) != NULL, "holds " #part, __LINE__, (text))

/* For calls of the runtime. */
#define FAILS(call, status, part)                                     \
  do {                                                                \
    const int gives = (call) == (status);                             \
    check(gives, #call " gives " #status, __LINE__, xirrt_message()); \
    CONTAINS(xirrt_message(), part);                                  \
  } while (0)
#define OK(call) FAILS(call, XIRRT_OK, "")
