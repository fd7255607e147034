cmake_minimum_required(VERSION 3.22)
project(xirc VERSION 0.1.0 LANGUAGES C CXX)

option(XIR_WITH_LLVM "Make SPIR-V and PTX through Clang and LLVM" ON)
option(XIR_BUILD_TESTS "Build the tests" ON)

include(cmake/Common.cmake)

foreach(folder runtime lib/ir lib/interp lib/interp/device lib/simplify lib/llvm lib/schedule lib/index lib/scalar lib/stage
               lib/fuse lib/kernel lib/tile lib/plan lib/emit lib/driver tools/xirc tools/xirrun test/unit
               test/property test/numerics test/lit)
  if(EXISTS ${CMAKE_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
