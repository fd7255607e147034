find_package(OpenCL REQUIRED)
find_package(Threads REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/bin)

# The shared runtime comes first, so the static one that xir_add_bundle adds goes unused.
add_executable(c_api_test api_test.c)
target_link_libraries(c_api_test PRIVATE xir::runtime xir::interpreter xir::compiler OpenCL::OpenCL)
xir_add_bundle(c_api_test tally.xir)
add_test(NAME c_api COMMAND c_api_test)
# That driver holds another Clang than the compiler does.
add_test(NAME c_api_beside_clang COMMAND sh -c
  [[test -n "$XIR_SPIRV_VENDORS" || exit 77; OCL_ICD_VENDORS=$XIR_SPIRV_VENDORS exec "$0"]] $<TARGET_FILE:c_api_test>)
set_tests_properties(c_api_beside_clang PROPERTIES SKIP_RETURN_CODE 77 RESOURCE_LOCK state.txt)
set_tests_properties(c_api PROPERTIES RESOURCE_LOCK state.txt)

add_executable(late_compiler_test late_compiler_test.c)
target_link_libraries(late_compiler_test PRIVATE xir::runtime ${CMAKE_DL_LIBS})
target_include_directories(late_compiler_test PRIVATE $<TARGET_PROPERTY:xir_compiler,INTERFACE_INCLUDE_DIRECTORIES>)
# AddressSanitizer refuses the binding that this needs.
if(NOT XIR_SANITIZE)
  add_test(NAME compiler_after_clang COMMAND sh -c
    [[test -n "$XIR_SPIRV_VENDORS" || exit 77; OCL_ICD_VENDORS=$XIR_SPIRV_VENDORS exec "$0" "$1"]]
    $<TARGET_FILE:late_compiler_test> $<TARGET_FILE:xir_compiler>)
  set_tests_properties(compiler_after_clang PROPERTIES SKIP_RETURN_CODE 77)
endif()

add_executable(xetal_extension_test xetal_test.c)
target_link_libraries(xetal_extension_test PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
if(XIR_SANITIZE)
  # Like a real host, it declares the ABI's types for itself, and this check compares their names.
  target_compile_options(xetal_extension_test PRIVATE -fno-sanitize=function)
  # AddressSanitizer looks for the C++ library only as the program starts.
  set_target_properties(xetal_extension_test PROPERTIES LINKER_LANGUAGE CXX)
endif()
add_test(NAME xetal_extension COMMAND xetal_extension_test $<TARGET_FILE:xetal_ext_gpu>)

# Everything beneath the runtime's and the interpreter's C functions is compiled again, for ThreadSanitizer.
add_executable(threads_test threads_test.c)
foreach(part xir_runtime_objects xirrt xirrt_core xir_interpreter_objects xir_interp_device xir_interp xir_ir)
  get_target_property(folder ${part} SOURCE_DIR)
  get_target_property(sources ${part} SOURCES)
  list(TRANSFORM sources PREPEND ${folder}/)
  target_sources(threads_test PRIVATE ${sources})
  target_include_directories(threads_test PRIVATE $<TARGET_PROPERTY:${part},INCLUDE_DIRECTORIES>)
  target_compile_definitions(threads_test PRIVATE $<TARGET_PROPERTY:${part},COMPILE_DEFINITIONS>)
endforeach()
# That has no state, and picks its code by the processor before the sanitizer has started.
target_link_libraries(threads_test PRIVATE xir_math)
target_compile_options(threads_test PRIVATE -O0 -fsanitize=thread)
target_link_options(threads_test PRIVATE -fsanitize=thread)
target_precompile_headers(threads_test PRIVATE
  "$<$<COMPILE_LANGUAGE:CXX>:<fmt/format.h$<ANGLE-R>;<algorithm$<ANGLE-R>;${PROJECT_SOURCE_DIR}/runtime/include/xirrt/session.h>")
set_target_properties(threads_test PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
xir_add_bundle(threads_test tally.xir)
# GCC 12's sanitizer cannot cope with the address randomisation of newer kernels.
add_test(NAME threads COMMAND setarch --addr-no-randomize $<TARGET_FILE:threads_test>)
# Without TZ, libzip's dates make glibc reload the zone, under a lock that the sanitizer cannot see. Nor can it see
# WebGPU's, so that is kept from starting.
set_tests_properties(threads PROPERTIES ENVIRONMENT "TZ=UTC0;XIR_WGPU_LIBRARY=absent")

add_test(NAME installed COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/installed.sh ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
if(XIR_WITH_PYTHON)
  add_test(NAME wheel COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/wheel.sh ${PROJECT_SOURCE_DIR} ${Python_EXECUTABLE})
  # ccache tells compilers apart by name, and Python would choose its own.
  set_tests_properties(wheel PROPERTIES ENVIRONMENT CXX=${CMAKE_CXX_COMPILER})
endif()
