xir_library(interp_device SOURCES device.cpp PUBLIC xir_interp xirrt_core)

xir_c_library(interpreter FILE xirrt_interp EXPORTS xirrt_interpreter SOURCES plugin.cpp
  PRIVATE xir_interp_device ARCHIVES xir_interp_device xir_interp xir_math xir_ir xirrt_core)
