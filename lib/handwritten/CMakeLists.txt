file(READ compile_triton.py script)
file(CONFIGURE OUTPUT compile_triton.inc CONTENT "R\"python(@script@)python\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS compile_triton.py)

xir_library(handwritten
  SOURCES build.cpp choose.cpp opencl.cpp source.cpp triton.cpp wgsl.cpp
  PUBLIC xir_ir xir_schedule
  PRIVATE xir_kernel xir_llvm xirrt)
target_include_directories(xir_handwritten PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
