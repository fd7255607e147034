# XIR_SANITIZE builds everything under AddressSanitizer and UBSan, and adds the fuzzers. Any report ends the process.
if(NOT XIR_SANITIZE)
  return()
endif()
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  message(FATAL_ERROR "XIR_SANITIZE needs Clang, for libFuzzer")
endif()

set(CMAKE_CXX_FLAGS_RELEASE "-O1")
set(CMAKE_C_FLAGS_RELEASE "-O1")
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -gline-tables-only)
add_link_options(-fsanitize=address,undefined)
