# Installation, in three components that are also Debian packages. An installed tree may be moved.
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/xir)

function(xir_install_pkg_config name component requires description)
  file(RELATIVE_PATH to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
  list(TRANSFORM XIR_SYSTEM_LIBRARIES PREPEND -l OUTPUT_VARIABLE system_flags)
  list(JOIN system_flags " " system_flags)
  configure_file(cmake/library.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT ${component})
endfunction()

install(TARGETS xirrun COMPONENT runtime)
install(TARGETS xir_runtime xir_runtime_static xir_interpreter xir_interpreter_static EXPORT xirRuntime
  LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
  ARCHIVE COMPONENT development)

write_basic_package_version_file(xirConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES runtime/api/xirrt.h TYPE INCLUDE COMPONENT development)
install(EXPORT xirRuntime NAMESPACE xir:: DESTINATION ${package_folder} COMPONENT development)
install(FILES cmake/xirConfig.cmake cmake/XirAddBundle.cmake ${PROJECT_BINARY_DIR}/xirConfigVersion.cmake
  DESTINATION ${package_folder} COMPONENT development)
xir_install_pkg_config(xirrt development "" "Runs bundles from xirc on OpenCL devices")
xir_install_pkg_config(xirrt_interp development xirrt "The interpreter, as a device for xirrt")

install(TARGETS xirc xir_compiler EXPORT xirCompiler COMPONENT compiler)
install(TARGETS xirc_core xetal_ext_gpu DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT compiler)
install(FILES lib/embed/xirc.h TYPE INCLUDE COMPONENT compiler)
install(EXPORT xirCompiler NAMESPACE xir:: DESTINATION ${package_folder} COMPONENT compiler)
# These are built into xirc, and installed as starting points.
install(DIRECTORY schedules DESTINATION ${CMAKE_INSTALL_DATADIR}/xirc COMPONENT compiler)
install(DIRECTORY docs/ TYPE DOC COMPONENT compiler)
xir_install_pkg_config(xirc compiler xirrt "Compiles XIR and X_eTaL to bundles")

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The xirc project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Ahead-of-time array compiler for OpenCL devices")
set(CPACK_COMPONENTS_ALL runtime development compiler)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

set(CPACK_DEBIAN_RUNTIME_PACKAGE_NAME xirrt)
set(CPACK_DEBIAN_RUNTIME_DESCRIPTION "xirrun and the runtime's shared libraries.")
set(CPACK_DEBIAN_RUNTIME_PACKAGE_RECOMMENDS "ocl-icd-libopencl1 | libopencl1, pocl-opencl-icd | opencl-icd")

set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_NAME xirrt-dev)
set(CPACK_DEBIAN_DEVELOPMENT_DESCRIPTION "The runtime's header, static libraries, and files for CMake and pkg-config.")
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_DEPENDS "xirrt (= ${PROJECT_VERSION}), libzip-dev, libfmt-dev, libstdc++-dev")

set(CPACK_DEBIAN_COMPILER_PACKAGE_NAME xirc)
set(CPACK_DEBIAN_COMPILER_DESCRIPTION "The compiler, as a command, a C library and an extension of X_eTaL.")
set(CPACK_DEBIAN_COMPILER_PACKAGE_RECOMMENDS xirrt-dev)
if(XIR_WITH_LLVM)
  # Clang's headers and libclc are read while compiling.
  set(CPACK_DEBIAN_COMPILER_PACKAGE_DEPENDS "libclang-common-15-dev, libclc-15")
endif()
include(CPack)
