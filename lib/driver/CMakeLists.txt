find_package(Threads REQUIRED)
xir_library(driver
  SOURCES binaries.cpp candidates.cpp compile.cpp describe.cpp modules.cpp webgpu.cpp
  PUBLIC xir_ir xir_schedule xir_handwritten
  PRIVATE xir_simplify xir_plan xir_emit xir_llvm Threads::Threads)
