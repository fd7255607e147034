xir_library(header SOURCES header.cpp PUBLIC xirrt_core)
xir_library(request SOURCES request.cpp PUBLIC xir_driver xir_xetal xirrt)

xir_c_library(compiler FILE xirc EXPORTS xirc_* SOURCES xirc.cpp PRIVATE xir_request)
target_include_directories(xir_compiler PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
