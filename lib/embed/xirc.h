/* xirc: compiles XIR or X_eTaL text to a bundle, which xirrt.h runs. docs/embedding.md is the manual.
 *
 * No function throws, aborts or prints, and any number of threads may compile at once.
 */
#ifndef XIRC_H
#define XIRC_H

#include <xirrt.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using, readability-identifier-naming): this is C. */

typedef enum xirc_language { XIRC_XIR, XIRC_XETAL } xirc_language;

/* An input that becomes a constant of the bundle. The items convert as in `xirrt_bind`. */
typedef struct xirc_constant {
  const char* name;
  xirrt_scalar scalar;
  const void* items;
  size_t count;
} xirc_constant;

/* Zero is the default for every member. Lists of text end with NULL. */
typedef struct xirc_options {
  xirc_language language;
  const char* name;           /* Of the source, for messages. X_eTaL's imports are found beside it. */
  const char* schedule;       /* TOML text. */
  const char* const* targets; /* Such as "cpu". By default, all. */
  const xirc_constant* constants;
  size_t constant_count;

  /* For hand-written kernels. */
  const char* const* defines; /* Placeholders, each as "NAME=VALUE". */
  int allow_triton;           /* Compiling Triton executes the program's Python. */

  /* X_eTaL only. */
  const char* function; /* As text or by name. Without one, the outputs are the top-level expressions. */
  const char* const* parameters;   /* Each as "NAME:TYPE" or "NAME:TYPE:D1,D2". */
  const char* const* library_path; /* Folders. */
} xirc_options;

/* `options` may be NULL. The bundle is for `xirrt_load_memory` or a file, and is released with `xirc_free`.
 */
xirrt_status xirc_compile(const char* text, const xirc_options* options, void** bundle, size_t* size);

void xirc_free(void* bundle);

/* Why this thread's last failed compilation failed. The text lasts until the next one does. */
const char* xirc_message(void);

/* NOLINTEND(modernize-use-using, readability-identifier-naming) */

#ifdef __cplusplus
}
#endif

#endif
