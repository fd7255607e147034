xir_unit_test(ir
  SOURCES batch_test.cpp check_test.cpp interpreter_test.cpp order_test.cpp parser_test.cpp peak_test.cpp
    simplify_test.cpp
  LIBRARIES xir_interp xir_math xir_simplify)
target_include_directories(ir_test PRIVATE ${PROJECT_SOURCE_DIR}/lib/interp)
