find_package(Catch2 REQUIRED)

add_subdirectory(compiler)
add_subdirectory(ir)
add_subdirectory(llvm)
add_subdirectory(runtime)
