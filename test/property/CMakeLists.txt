find_package(Catch2 REQUIRED)
find_package(CLI11 REQUIRED)

xir_library(generator
  SOURCES builder.cpp generator.cpp recipes.cpp regions.cpp scope.cpp shrink.cpp
  PUBLIC xir_interp xir_simplify)
xir_library(trial SOURCES trial.cpp PUBLIC xirrt)

xir_unit_test(front_properties SOURCES front_test.cpp LIBRARIES xir_generator xir_trial)

add_executable(xir-replay replay.cpp)
target_link_libraries(xir-replay PRIVATE xir_trial CLI11::CLI11)

if(TARGET xir_driver)
  add_executable(xir-differential differential.cpp)
  target_link_libraries(xir-differential PRIVATE xir_driver xir_generator xir_trial CLI11::CLI11)
  foreach(target gpu cpu)
    add_test(NAME differential_${target} COMMAND xir-differential --target ${target} --count 40 --no-shrink)
  endforeach()
endif()
