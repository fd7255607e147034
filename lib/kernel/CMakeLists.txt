xir_library(kernel
  SOURCES branch.cpp builder.cpp kernel.cpp reciprocal.cpp routine.cpp search.cpp widen.cpp
  PUBLIC xir_index xir_scalar)
