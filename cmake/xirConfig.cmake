# What find_package(xir) reads. The compiler is packaged apart, and may be missing.
include(${CMAKE_CURRENT_LIST_DIR}/xirRuntime.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/xirCompiler.cmake OPTIONAL)
include(${CMAKE_CURRENT_LIST_DIR}/XirAddBundle.cmake)
