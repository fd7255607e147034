# Every build compiles the targets, and a sanitized one links them with libFuzzer.
function(xir_fuzzer name)
  add_library(fuzz_${name} OBJECT ${name}.cpp)
  target_link_libraries(fuzz_${name} PUBLIC fmt::fmt ${ARGN})
  if(XIR_SANITIZE)
    add_executable(fuzz-${name})
    target_link_libraries(fuzz-${name} PRIVATE fuzz_${name} fuzz_mutator -fsanitize=fuzzer)
  endif()
endfunction()

add_library(fuzz_mutator OBJECT mutator.cpp)
xir_fuzzer(xir xir_driver xir_simplify)
xir_fuzzer(xetal xir_xetal)
xir_fuzzer(schedule xir_schedule)
xir_fuzzer(array xirrt_core)
xir_fuzzer(bundle xirrt xir_interp_device)
target_include_directories(fuzz_bundle PRIVATE ${PROJECT_SOURCE_DIR}/runtime/src)

if(XIR_SANITIZE)
  # Coverage is slow, so only the readers steer the search.
  foreach(reader xirrt_core xir_ir xir_xetal xir_simplify xir_schedule)
    target_compile_options(${reader} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
endif()
