# xir_add_bundle(TARGET PROGRAM [NAME name] [SCHEDULE file-or-preset] [BIND key=value...] [FLAGS flag...]
#                [DEPENDS file...])
#
# Compiles PROGRAM into NAME.h, which TARGET can include, and links TARGET with the static runtime. NAME is by
# default PROGRAM's stem. FLAGS go to xirc. Paths are relative to the current source folder. The header is made
# again when the program, the schedule, a bound file or one of DEPENDS changes.
function(xir_add_bundle target program)
  cmake_parse_arguments(PARSE_ARGV 2 ARG "" "NAME;SCHEDULE" "BIND;FLAGS;DEPENDS")
  if(ARG_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "xir_add_bundle does not know ${ARG_UNPARSED_ARGUMENTS}")
  elseif(NOT TARGET xir::xirc)
    message(FATAL_ERROR "xir_add_bundle needs the compiler xirc, but only the runtime is installed")
  endif()
  if(NOT ARG_NAME)
    get_filename_component(ARG_NAME "${program}" NAME_WLE)
  endif()
  set(flags ${ARG_FLAGS})
  set(files "${program}" ${ARG_DEPENDS})
  if(ARG_SCHEDULE)
    list(APPEND flags --schedule "${ARG_SCHEDULE}")
    if(ARG_SCHEDULE MATCHES "[./]")
      list(APPEND files "${ARG_SCHEDULE}")
    endif()
  endif()
  foreach(binding IN LISTS ARG_BIND)
    list(APPEND flags --bind "${binding}")
    if(NOT binding MATCHES "^[^=]*=([-+.0-9eE, ]|true|false|nan|inf)*$" AND binding MATCHES "^[^=]*=@?(.*)$")
      list(APPEND files "${CMAKE_MATCH_1}")
    endif()
  endforeach()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.bundles")
  file(MAKE_DIRECTORY "${folder}")
  add_custom_command(OUTPUT "${folder}/${ARG_NAME}.h"
    COMMAND xir::xirc "${program}" --emit header -o "${folder}/${ARG_NAME}.h" ${flags}
    DEPENDS xir::xirc ${files}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Compiling ${program} with xirc"
    VERBATIM)
  target_sources(${target} PRIVATE "${folder}/${ARG_NAME}.h")
  target_include_directories(${target} PRIVATE "${folder}")
  # As a property, so that the caller may use either signature of target_link_libraries.
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES xir::runtime_static)
endfunction()
