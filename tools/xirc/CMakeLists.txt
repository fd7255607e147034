find_package(CLI11 REQUIRED)

add_executable(xirc flags.cpp main.cpp)
target_compile_definitions(xirc PRIVATE XIR_VERSION="${PROJECT_VERSION}")
# A large program is millions of small nodes, and glibc's allocator slows down as they pile up.
if(NOT XIR_SANITIZE)
  find_package(mimalloc REQUIRED)
  target_link_libraries(xirc PRIVATE mimalloc)
endif()
target_link_libraries(xirc PRIVATE xir_header xir_llvm xir_request xir_tool CLI11::CLI11)
# The command line is parsed once, and optimising CLI11 only slows the build.
set_source_files_properties(flags.cpp PROPERTIES COMPILE_OPTIONS -O0)

if(XIR_WITH_LLVM)
  add_library(xirc_llvm MODULE backend_module.cpp)
  set_target_properties(xirc_llvm PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  target_link_libraries(xirc_llvm PRIVATE xir_llvm)
  xir_exports(xirc_llvm xircBackend)
  install(TARGETS xirc_llvm DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT compiler)

  add_dependencies(xirc xirc_llvm)
  target_sources(xirc PRIVATE backend_on_demand.cpp)
  target_compile_definitions(xirc PRIVATE XIR_BACKEND_FILE="$<TARGET_FILE_NAME:xirc_llvm>")
  target_link_libraries(xirc PRIVATE ${CMAKE_DL_LIBS})
  target_link_options(xirc PRIVATE LINKER:--as-needed)
  file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_property(TARGET xirc APPEND PROPERTY BUILD_RPATH ${PROJECT_BINARY_DIR}/lib)
  set_property(TARGET xirc APPEND PROPERTY INSTALL_RPATH $ORIGIN/${to_libraries})
endif()
