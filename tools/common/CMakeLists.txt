add_library(xir_tool STATIC tool.cpp)
target_include_directories(xir_tool PUBLIC .)
target_link_libraries(xir_tool PUBLIC xirrt_core PRIVATE fmt::fmt)
