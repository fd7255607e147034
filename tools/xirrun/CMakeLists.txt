find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(xirrun flags.cpp main.cpp outputs.cpp repeats.cpp reports.cpp timing.cpp)
target_compile_definitions(xirrun PRIVATE XIR_VERSION="${PROJECT_VERSION}")
target_link_libraries(xirrun PRIVATE xirrt xirrt_image xir_interp_device xir_tool CLI11::CLI11 nlohmann_json::nlohmann_json)
# The command line is parsed once, and optimising CLI11 only slows the build.
set_source_files_properties(flags.cpp PROPERTIES COMPILE_OPTIONS -O0)
