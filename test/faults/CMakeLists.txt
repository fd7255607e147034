find_package(Catch2 REQUIRED)
find_package(OpenCL REQUIRED)

add_library(xir_shim SHARED shim.cpp)
set_target_properties(xir_shim PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)
target_include_directories(xir_shim PUBLIC ${OpenCL_INCLUDE_DIRS})
# It is also preloaded into programs that have no sanitizer.
target_compile_options(xir_shim PRIVATE -O0 -fno-sanitize=all)
target_link_libraries(xir_shim PRIVATE ${CMAKE_DL_LIBS})

set(mill ${CMAKE_CURRENT_BINARY_DIR}/mill.bundle)
set(count ${CMAKE_CURRENT_BINARY_DIR}/count.bundle)
add_custom_command(OUTPUT ${mill} COMMAND xirc ${CMAKE_CURRENT_SOURCE_DIR}/mill.xir -o ${mill} DEPENDS xirc mill.xir)
add_custom_command(OUTPUT ${count}
  COMMAND xirc ${CMAKE_CURRENT_SOURCE_DIR}/count.xir --target cpu,gpu,webgpu -o ${count} DEPENDS xirc count.xir)

xir_unit_test(driver_faults SOURCES contract_test.cpp limits_test.cpp sweep_test.cpp ${mill}
  LIBRARIES xir_shim xirrt xir_interp_device)
target_include_directories(driver_faults_test PRIVATE ../unit/runtime)
target_compile_definitions(driver_faults_test PRIVATE XIR_MILL="${mill}")

xir_unit_test(leaks SOURCES leak_test.cpp ${count} LIBRARIES xir_shim xir::runtime xir::interpreter)
target_compile_definitions(leaks_test PRIVATE XIR_COUNT="${count}")
