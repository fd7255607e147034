# Settings that every target shares, and the two ways to declare one.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

# Contraction would change the bits that the interpreter and constant folding promise.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)

# With paths relative to the sources, a build elsewhere, such as a wheel's, finds this one's objects.
find_program(XIR_CCACHE ccache)
if(XIR_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${XIR_CCACHE})
endif()

find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)

# xir_library(NAME SOURCES ... [PUBLIC ...] [PRIVATE ...]) declares the compiler library xir_NAME.
function(xir_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(xir_${name} STATIC ${ARG_SOURCES})
  target_include_directories(xir_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(xir_${name} PUBLIC fmt::fmt ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()

# xir_unit_test(NAME SOURCES ... LIBRARIES ...) declares a Catch2 executable and its test.
function(xir_unit_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name}_test ${ARG_SOURCES})
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE Catch2::Catch2WithMain ${ARG_LIBRARIES})
  add_test(NAME ${name} COMMAND ${name}_test)
endfunction()
