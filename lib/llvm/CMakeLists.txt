if(NOT XIR_WITH_LLVM)
  xir_library(llvm SOURCES unavailable.cpp PRIVATE xirrt_core)
  return()
endif()

# LLVM 15 is the newest for which Debian 12 has the SPIR-V translator.
find_program(XIR_LLVM_CONFIG llvm-config-15 REQUIRED)
execute_process(COMMAND ${XIR_LLVM_CONFIG} --prefix OUTPUT_VARIABLE prefix OUTPUT_STRIP_TRAILING_WHITESPACE)
execute_process(COMMAND ${XIR_LLVM_CONFIG} --version OUTPUT_VARIABLE version OUTPUT_STRIP_TRAILING_WHITESPACE)
find_library(XIR_LLVM_LIBRARY LLVM-15 HINTS ${prefix}/lib REQUIRED)
find_library(XIR_CLANG_LIBRARY clang-cpp HINTS ${prefix}/lib REQUIRED)
find_path(XIR_CLANG_INCLUDE_DIR opencl-c-base.h HINTS ${prefix}/lib/clang/${version}/include REQUIRED)
find_file(XIR_LIBCLC nvptx64--nvidiacl.bc PATHS /usr/lib/clc /usr/share/clc REQUIRED)
pkg_check_modules(LLVMSPIRVLib REQUIRED IMPORTED_TARGET LLVMSPIRVLib)
find_package(SPIRV-Tools REQUIRED)

file(READ ptx_builtins.cl builtins)
file(CONFIGURE OUTPUT ptx_builtins.inc CONTENT "R\"cl(@builtins@)cl\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ptx_builtins.cl)

xir_library(llvm
  SOURCES frontend.cpp inspect.cpp ptx.cpp spirv.cpp
  PRIVATE xirrt_core PkgConfig::LLVMSPIRVLib SPIRV-Tools-static ${XIR_CLANG_LIBRARY} ${XIR_LLVM_LIBRARY})
target_include_directories(xir_llvm SYSTEM PRIVATE ${prefix}/include ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(xir_llvm PRIVATE
  XIR_CLANG_INCLUDE_DIR="${XIR_CLANG_INCLUDE_DIR}" XIR_LIBCLC="${XIR_LIBCLC}")
# The work is done inside the libraries, and optimising their headers only slows the build.
target_compile_options(xir_llvm PRIVATE -O0)
