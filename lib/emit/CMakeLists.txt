file(READ helpers.wgsl helpers)
file(CONFIGURE OUTPUT helpers.inc CONTENT "R\"wgsl(@helpers@)wgsl\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS helpers.wgsl)

xir_library(emit
  SOURCES disguises.cpp helpers.cpp opencl.cpp product.cpp spelling.cpp wgsl.cpp wgsl_spelling.cpp wgsl_storage.cpp
  PUBLIC xir_kernel xir_schedule)
target_include_directories(xir_emit PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
