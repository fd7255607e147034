xir_library(interp
  SOURCES batch.cpp check.cpp doubt.cpp evaluate.cpp folds.cpp interpreter.cpp itemwise.cpp movement.cpp peak.cpp
    tracker.cpp
  PUBLIC xir_ir
  PRIVATE xir_math)

# GCC vectorises the inner loop of matmul only at this level.
set_source_files_properties(folds.cpp PROPERTIES COMPILE_OPTIONS -O3)
