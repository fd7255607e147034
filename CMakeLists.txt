cmake_minimum_required(VERSION 3.22)
project(xirc VERSION 0.1.0 LANGUAGES C CXX)

option(XIR_WITH_LLVM "Make SPIR-V and PTX through Clang and LLVM" ON)
option(XIR_BUILD_TESTS "Build the tests" ON)

include(cmake/Common.cmake)

add_subdirectory(runtime)
foreach(library ir math interp interp/device xetal simplify llvm schedule index scalar stage fuse kernel tile plan emit driver)
  add_subdirectory(lib/${library})
endforeach()
add_subdirectory(tools/xirc)
add_subdirectory(tools/xirrun)

if(XIR_BUILD_TESTS)
  enable_testing()
  foreach(suite unit math property numerics lit)
    add_subdirectory(test/${suite})
  endforeach()
endif()
