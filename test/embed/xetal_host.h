/* A small host for X_eTaL's native extensions. It is written from the ABI's document, docs/abi-v1.md of
 * softwarewrighter/X_eTaL-extensions, shares nothing with the extension, and refuses what that says to. */
#pragma once

#include <dlfcn.h>
#include <stdint.h>

#include "check.h"

enum { kBool = 1, kInt = 2, kFloat = 3, kText = 4, kArray = 6 };
enum { kBools = 1, kInts = 2, kFloats = 4, kChars = 5 };
enum { kOk, kInvalidArgument, kFailure };

typedef struct {
  const void* data;
  size_t size;
} Slice;

typedef struct {
  uint32_t dtype, rank;
  const size_t* shape;
  Slice data;
} View;

typedef struct {
  uint32_t tag, reserved;
  union {
    uint8_t truth;
    int64_t whole;
    double real;
    Slice text;
    const View* array;
  };
} Value;

typedef struct {
  uint32_t code, reserved;
  Slice message;
} Fault;

typedef struct {
  Slice name;
  uint32_t arity, reserved;
  Slice signature, doc;
  uint32_t (*invoke)(const Value*, size_t, Value*, Fault*);
} Function;

typedef struct {
  uint32_t size, version;
  Slice name, release;
  const Function* functions;
  size_t count;
  uint64_t reserved;
} Descriptor;

_Static_assert(sizeof(Descriptor) == 64 && sizeof(Function) == 64 && sizeof(Value) == 24 &&
                   sizeof(View) == 32 && sizeof(Fault) == 24,
               "the ABI pins these sizes");

static const Descriptor* extension;
/* The last text or message. */
static _Thread_local char said[1 << 16];

static inline int spells(Slice slice, const char* text) {
  return slice.size == strlen(text) && !memcmp(slice.data, text, slice.size);
}

static inline void loadExtension(const char* path) {
  void* library = dlopen(path, RTLD_NOW);
  if (!library) check(0, "it loads", __LINE__, dlerror());
  const Descriptor* (*entry)(void);
  *(void**)&entry = dlsym(library, "xetal_extension_v1");
  CHECK(entry != NULL);
  extension = entry();
  CHECK(extension->size == sizeof(Descriptor) && extension->version == 1 && extension->reserved == 0);
  for (const Function* f = extension->functions; f < extension->functions + extension->count; ++f)
    CHECK(f->name.size > 0 && f->signature.size > 0 && f->arity <= 2 && f->reserved == 0 && f->invoke);
}

static inline void hear(Slice text) {
  CHECK((text.size == 0) == (text.data == NULL));
  snprintf(said, sizeof said, "%.*s", (int)text.size, text.data ? (const char*)text.data : "");
}

static inline void checkView(const View* view) {
  CHECK(view->rank <= 9 && (view->dtype == kBools || view->dtype == kInts || view->dtype == kFloats));
  size_t bytes = view->dtype == kBools ? 1 : 8;
  for (uint32_t axis = 0; axis < view->rank; ++axis) bytes *= view->shape[axis];
  CHECK(view->data.size == bytes && (bytes == 0) == (view->data.data == NULL));
}

/* Passes as many of the arguments as the function takes, and gives the result if the code is the one wanted.
 */
static inline Value invoke(uint32_t wanted, const char* name, const Value* arguments) {
  const Function* f = extension->functions;
  while (!spells(f->name, name)) CHECK(++f < extension->functions + extension->count);
  Value result = {0};
  Fault fault = {0};
  const uint32_t code = f->invoke(arguments, f->arity, &result, &fault);
  if (code != kOk || result.tag == kText) hear(code == kOk ? result.text : fault.message);
  check(code == wanted && fault.code == code && !result.reserved && !fault.reserved, name, __LINE__, said);
  if (code == kOk && result.tag == kArray) checkView(result.array);
  return result;
}

#define CALL(name, ...) invoke(kOk, name, (Value[2]){__VA_ARGS__})
#define REFUSED(code, part, name, ...) (invoke(code, name, (Value[2]){__VA_ARGS__}), CONTAINS(said, part))

static inline Value whole(int64_t number) { return (Value){kInt, .whole = number}; }
static inline Value real(double number) { return (Value){kFloat, .real = number}; }
static inline Value text(const char* words) {
  return (Value){kText, .text = {*words ? words : NULL, strlen(words)}};
}

/* ARRAY(kFloats, items, 2, 3) */
#define ARRAY(dtype, items, ...)                                                      \
  ((Value){kArray, .array = &(View){dtype,                                            \
                                    sizeof((size_t[]){__VA_ARGS__}) / sizeof(size_t), \
                                    (size_t[]){__VA_ARGS__},                          \
                                    {items, sizeof items}}})
