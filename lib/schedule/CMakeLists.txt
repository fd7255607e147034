find_package(tomlplusplus REQUIRED)

# The files in schedules/ are built in, so that xirc is one executable.
file(GLOB schedules CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/schedules/*.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${schedules})
set(entries "")
foreach(path ${schedules})
  get_filename_component(name ${path} NAME_WE)
  file(READ ${path} text)
  string(APPEND entries "{\"${name}\", R\"toml(${text})toml\"},\n")
endforeach()
file(CONFIGURE OUTPUT built_in_schedules.inc CONTENT "@entries@" @ONLY)

xir_library(schedule SOURCES schedule.cpp PUBLIC xir_ir PRIVATE tomlplusplus::tomlplusplus)
target_include_directories(xir_schedule PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
