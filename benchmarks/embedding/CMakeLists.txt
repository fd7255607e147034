find_package(OpenCL REQUIRED)

add_executable(xir-calls EXCLUDE_FROM_ALL calls.c)
target_include_directories(xir-calls PRIVATE ${PROJECT_SOURCE_DIR}/test/embed)
target_link_libraries(xir-calls PRIVATE xir::interpreter_static OpenCL::OpenCL)
xir_add_bundle(xir-calls small.xir)
xir_add_bundle(xir-calls large.xir)

add_library(xir-call MODULE EXCLUDE_FROM_ALL call.c)
target_link_libraries(xir-call PRIVATE xir::interpreter_static)
xir_add_bundle(xir-call small.xir)
