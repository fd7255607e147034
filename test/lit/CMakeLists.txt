find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_program(XIR_FILECHECK FileCheck HINTS /usr/lib/llvm-15/bin REQUIRED)
get_filename_component(llvm_tools ${XIR_FILECHECK} DIRECTORY)
find_file(XIR_LIT NAMES lit.py lit HINTS ${llvm_tools}/../build/utils/lit PATHS ENV PATH REQUIRED)

add_test(NAME lit
  COMMAND ${Python3_EXECUTABLE} ${XIR_LIT} --succinct --verbose --show-unsupported --no-progress-bar
          -Dbuild=${PROJECT_BINARY_DIR} -Dllvm_tools=${llvm_tools} -Dllvm=$<BOOL:${XIR_WITH_LLVM}>
          -Dsanitized=$<BOOL:${XIR_SANITIZE}> ${CMAKE_CURRENT_SOURCE_DIR})
# The longest test starts first, so that it does not end alone.
set_tests_properties(lit PROPERTIES COST 1000)
