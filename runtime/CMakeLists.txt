# Arrays, their files and bundles: what the compiler shares with the runtime.
add_library(xirrt_core STATIC src/array.cpp)
target_include_directories(xirrt_core PUBLIC include)
target_link_libraries(xirrt_core PRIVATE fmt::fmt)
