find_package(Catch2 REQUIRED)
find_package(CLI11 REQUIRED)

xir_library(generator
  SOURCES builder.cpp generator.cpp idioms.cpp random_schedule.cpp recipes.cpp regions.cpp scope.cpp shrink.cpp
  PUBLIC xir_interp xir_simplify)
xir_library(trial SOURCES trial.cpp PUBLIC xirrt)

xir_unit_test(front_properties SOURCES front_test.cpp LIBRARIES xir_generator xir_trial)

add_executable(xir-replay replay.cpp)
target_link_libraries(xir-replay PRIVATE xir_trial CLI11::CLI11)

add_executable(xir-differential differential.cpp)
target_link_libraries(xir-differential PRIVATE xir_driver xir_generator xir_trial CLI11::CLI11)

# random_test(NAME DRIVER TARGET COUNT FLAGS...) compares programs with the interpreter. DRIVER is `default`, or
# one that replay.sh knows. A name chooses its own seeds, so a new test changes no other.
function(random_test name driver target count)
  string(MD5 digest ${name})
  string(SUBSTRING ${digest} 0 4 digest)
  math(EXPR first 0x${digest})
  set(command xir-differential)
  if(NOT driver STREQUAL default)
    set(command ${CMAKE_CURRENT_SOURCE_DIR}/replay.sh ${driver} $<TARGET_FILE_DIR:xir-replay> cases/${name})
  endif()
  add_test(NAME ${name} COMMAND ${command} --target ${target} --first ${first} --count ${count} --no-shrink ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

# PoCL takes about a second to build a program, and Oclgrind about as long to run one of full size.
set(small --scale 0.05)
set(schedules ${CMAKE_CURRENT_SOURCE_DIR}/schedules)
foreach(target gpu cpu)
  random_test(differential_${target} default ${target} 25)
  if(XIR_WITH_LLVM)
    random_test(spirv_${target} spirv ${target} 10)
  endif()
endforeach()
random_test(oclgrind oclgrind gpu 25 ${small})
random_test(oclgrind_cpu oclgrind cpu 25 ${small} --mixed)

foreach(name one-unit narrow-teams wide-teams lone-lanes cheap-launches)
  set(schedule --schedule ${schedules}/${name}.toml)
  random_test(differential_gpu_${name} default gpu 6 ${schedule})
  random_test(differential_cpu_${name} default cpu 6 ${schedule})
  random_test(oclgrind_${name} oclgrind gpu 12 ${small} ${schedule})
endforeach()

set(staged --schedule ${schedules}/one-unit.toml --only "pass through local memory")
set(matrix --schedule ${schedules}/matrix.toml --only "on the matrix unit")
set(stencil --schedule ${schedules}/cheap-launches.toml --only "A stencil")
foreach(strategy staged matrix stencil)
  random_test(differential_${strategy} default gpu 6 ${${strategy}})
  random_test(oclgrind_${strategy} oclgrind gpu 3 ${small} ${${strategy}})
endforeach()

# Bit for bit, in each fixed order in turn.
set(fixed --order fixed --random-schedules)
foreach(target gpu cpu)
  random_test(fixed_${target} default ${target} 9 ${fixed})
  if(XIR_WITH_LLVM)
    random_test(fixed_spirv_${target} spirv ${target} 3 ${fixed})
  endif()
endforeach()
random_test(fixed_staged default gpu 3 ${fixed} --only "pass through local memory")
random_test(fixed_oclgrind oclgrind gpu 3 ${small} ${fixed} --only "are relayed")

# Narrowed to f32 and i32.
if(XIR_WGPU_LIBRARY)
  set(webgpu --device webgpu:0)
  random_test(webgpu default webgpu 25 ${webgpu})
  random_test(webgpu_schedules default webgpu 15 ${webgpu} --random-schedules)
  random_test(webgpu_staged default webgpu 3 ${webgpu} --random-schedules --only "pass through local memory")
  random_test(webgpu_stencil default webgpu 2 ${webgpu} --random-schedules --only "A stencil")
endif()
