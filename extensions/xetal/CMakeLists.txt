# X_eTaL's host looks for the library under this name.
add_library(xetal_ext_gpu MODULE extension.cpp workbench.cpp)
set_target_properties(xetal_ext_gpu PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
target_compile_definitions(xetal_ext_gpu PRIVATE XIR_VERSION="${PROJECT_VERSION}")
target_link_libraries(xetal_ext_gpu PRIVATE xir_request xir_interp_device)
xir_exports(xetal_ext_gpu xetal_extension_v1)
