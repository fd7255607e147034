# The libraries that users link. Each is C++ inside, and exports nothing but its C functions.
include(GNUInstallDirs)
# With Clang, CMake would choose LLD, which lacks a flag that seal.sh needs.
find_program(XIR_GNU_LINKER ld.bfd REQUIRED)

# xir_exports(TARGET PATTERN) hides every symbol of a shared library that does not match the pattern. Its
# imports are bound as it loads, before an OpenCL driver can bring another Clang.
function(xir_exports target pattern)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${target}.exports)
  file(CONFIGURE OUTPUT ${script} CONTENT "{ global: ${pattern}; local: *; };\n")
  target_link_options(${target} PRIVATE LINKER:--version-script=${script} LINKER:--gc-sections LINKER:-z,now)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
endfunction()

# xir_c_library(NAME FILE file EXPORTS pattern SOURCES ... PRIVATE ... [ARCHIVES ...]) declares the shared
# library xir::NAME. With ARCHIVES, which are all the static libraries beneath it, there is xir::NAME_static too.
function(xir_c_library name)
  cmake_parse_arguments(ARG "" "FILE;EXPORTS" "SOURCES;PRIVATE;ARCHIVES" ${ARGN})
  set(target xir_${name})
  add_library(${target}_objects OBJECT ${ARG_SOURCES})
  target_include_directories(${target}_objects PRIVATE ${PROJECT_SOURCE_DIR}/runtime/api)
  target_compile_definitions(${target}_objects PRIVATE XIR_VERSION="${PROJECT_VERSION}")
  target_link_libraries(${target}_objects PRIVATE fmt::fmt ${ARG_PRIVATE})

  add_library(${target} SHARED $<TARGET_OBJECTS:${target}_objects>)
  target_link_libraries(${target} PRIVATE ${ARG_PRIVATE})
  set_target_properties(${target} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
  xir_exports(${target} ${ARG_EXPORTS})
  _xir_publish(${name} ${ARG_FILE})
  if(NOT ARG_ARCHIVES)
    return()
  endif()

  # One object, in which the C++ is local, cannot clash with the user's or with another of these archives.
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${ARG_FILE}.o)
  list(TRANSFORM ARG_ARCHIVES REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
  add_custom_command(OUTPUT ${object}
    COMMAND ${CMAKE_COMMAND} -E env LD=${XIR_GNU_LINKER} NM=${CMAKE_NM} OBJCOPY=${CMAKE_OBJCOPY}
            ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/seal.sh ${object} ${ARG_EXPORTS}
            $<TARGET_OBJECTS:${target}_objects> ${archives}
    DEPENDS ${target}_objects $<TARGET_OBJECTS:${target}_objects> ${ARG_ARCHIVES}
    COMMAND_EXPAND_LISTS VERBATIM)
  add_library(${target}_static STATIC ${object})
  set_target_properties(${target}_static PROPERTIES LINKER_LANGUAGE C)
  target_link_libraries(${target}_static INTERFACE ${XIR_SYSTEM_LIBRARIES})
  _xir_publish(${name}_static ${ARG_FILE})
endfunction()

function(_xir_publish name file)
  add_library(xir::${name} ALIAS xir_${name})
  set_target_properties(xir_${name} PROPERTIES
    EXPORT_NAME ${name} OUTPUT_NAME ${file}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  target_include_directories(xir_${name} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/api> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endfunction()

# What the static libraries leave undefined.
set(XIR_SYSTEM_LIBRARIES zip fmt stdc++ m dl pthread)
