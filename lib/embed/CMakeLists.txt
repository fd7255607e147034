xir_library(header SOURCES header.cpp PUBLIC xirrt_core)
xir_library(request SOURCES request.cpp PUBLIC xir_driver xir_xetal xirrt)

add_library(xirc_core MODULE core.cpp)
set_target_properties(xirc_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
target_include_directories(xirc_core PRIVATE ${PROJECT_SOURCE_DIR}/runtime/api)
target_link_libraries(xirc_core PRIVATE xir_request)
xir_exports(xirc_core xircCompile)

xir_c_library(compiler FILE xirc EXPORTS xirc_* SOURCES xirc.cpp PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(xir_compiler_objects PRIVATE XIR_CORE_FILE="$<TARGET_FILE_NAME:xirc_core>")
add_dependencies(xir_compiler xirc_core)
target_include_directories(xir_compiler PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
