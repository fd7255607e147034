xir_library(kernel
  SOURCES branch.cpp builder.cpp extremes.cpp kernel.cpp pad.cpp pressure.cpp reciprocal.cpp routine.cpp search.cpp
    widen.cpp
  PUBLIC xir_index xir_scalar)
