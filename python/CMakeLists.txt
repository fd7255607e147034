find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NB_SUPPRESS_WARNINGS core.cpp)
target_compile_definitions(_core PRIVATE XIR_VERSION="${PROJECT_VERSION}")
target_link_libraries(_core PRIVATE xir_request xir_interp_device)
xir_exports(_core PyInit__core)
install(TARGETS _core DESTINATION xirc COMPONENT python EXCLUDE_FROM_ALL)

# With build/python on PYTHONPATH, the package can be used without installing it.
set(package ${CMAKE_CURRENT_BINARY_DIR}/xirc)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS xirc/*.py)
foreach(module ${modules})
  get_filename_component(name ${module} NAME)
  configure_file(${module} ${package}/${name} COPYONLY)
endforeach()
