xir_library(interp_device SOURCES device.cpp PUBLIC xir_interp xirrt_core)
