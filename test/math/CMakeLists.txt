pkg_check_modules(MPFR REQUIRED IMPORTED_TARGET mpfr)

add_executable(xir-accuracy accuracy.cpp)
target_link_libraries(xir-accuracy PRIVATE xir_math PkgConfig::MPFR)
add_test(NAME accuracy COMMAND xir-accuracy)
