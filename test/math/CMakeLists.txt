pkg_check_modules(MPFR REQUIRED IMPORTED_TARGET mpfr)

add_executable(xir-accuracy accuracy.cpp)
target_link_libraries(xir-accuracy PRIVATE xir_math PkgConfig::MPFR)
add_test(NAME accuracy COMMAND xir-accuracy)

# At least 95% of the held-out digits, and the same weights on every device of every machine.
set(weights cad8d5961fd3fd5beebbf8b0468c9299364043cc74e98cdd7e3afce56d5a7426)
foreach(device interp opencl:0)
  string(REGEX REPLACE ":.*" "" name digits-${device})
  add_test(NAME ${name}
    COMMAND ${XIR_NUMPY_PYTHON} ${PROJECT_SOURCE_DIR}/examples/digits/train.py --device ${device}
            --tools $<TARGET_FILE_DIR:xirc> --folder ${CMAKE_CURRENT_BINARY_DIR}/${name})
  set_tests_properties(${name} PROPERTIES
    PASS_REGULAR_EXPRESSION "\\((9[5-9]|100)\\..%\\)\nweights: sha256 ${weights}")
endforeach()
