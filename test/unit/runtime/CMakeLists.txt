find_package(PNG REQUIRED)

xir_unit_test(runtime_files
  SOURCES array_file_test.cpp bundle_test.cpp file_test.cpp host_memory_test.cpp print_test.cpp
  LIBRARIES xirrt_core xirrt_image PNG::PNG)

xir_unit_test(runtime_sessions
  SOURCES cache_test.cpp failure_test.cpp loading_test.cpp resident_test.cpp session_test.cpp
  LIBRARIES xirrt xir_interp_device)
target_include_directories(runtime_sessions_test PRIVATE ${PROJECT_SOURCE_DIR}/runtime/src)
