xir_unit_test(compiler
  SOURCES expr_test.cpp index_test.cpp kernel_test.cpp schedule_test.cpp
  LIBRARIES xir_kernel xir_schedule xir_stage)
target_include_directories(compiler_test PRIVATE ${PROJECT_SOURCE_DIR}/test/property)
