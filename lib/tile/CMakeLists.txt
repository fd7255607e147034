xir_library(tile
  SOURCES evaluator.cpp group.cpp layout.cpp matrix.cpp phases.cpp row_tile.cpp staged.cpp stencil.cpp sweep.cpp team.cpp
  PUBLIC xir_fuse xir_kernel)
