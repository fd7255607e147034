// The one function of libxirc_core, which is the compiler behind libxirc.
#pragma once

#include "xirc.h"

/// As `xirc_compile`. The bundle is from `allocate`, and the fault's text lasts until the thread's next
/// failure.
extern "C" xirrt_status xircCompile(const char* text, const xirc_options* options, void** bundle,
                                    size_t* size, void* (*allocate)(size_t), const char** fault);
