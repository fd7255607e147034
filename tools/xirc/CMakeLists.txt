find_package(CLI11 REQUIRED)
# A large program is millions of small nodes, and glibc's allocator slows down as they pile up.
find_package(mimalloc REQUIRED)

add_executable(xirc flags.cpp main.cpp)
target_compile_definitions(xirc PRIVATE XIR_VERSION="${PROJECT_VERSION}")
target_link_libraries(xirc PRIVATE mimalloc xir_header xir_llvm xir_request CLI11::CLI11)
# The command line is parsed once, and optimising CLI11 only slows the build.
set_source_files_properties(flags.cpp PROPERTIES COMPILE_OPTIONS -O0)
