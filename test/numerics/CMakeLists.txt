add_executable(xir-batch batch.cpp)
target_link_libraries(xir-batch PRIVATE xirrt)

# The tiling of the matrix unit, on its portable stand-in. `./dev test` puts NumPy into build/venv.
set(XIR_NUMPY_PYTHON ${PROJECT_SOURCE_DIR}/build/venv/bin/python CACHE FILEPATH "A Python that has NumPy")
add_test(NAME numerics
  COMMAND ${XIR_NUMPY_PYTHON} -m benchmarks.numerics check --targets emulated
          --only ragged_f32,ragged_f64,packed_f32,halves,argmax,masked
          --tools ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} --folder ${CMAKE_CURRENT_BINARY_DIR}/bundles
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
