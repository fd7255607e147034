xir_library(tile
  SOURCES evaluator.cpp fitness.cpp group.cpp halved.cpp matrix.cpp ordered.cpp phases.cpp ring.cpp
          row_tile.cpp sliding.cpp staged.cpp stencil.cpp sweep.cpp team.cpp
  PUBLIC xir_fuse xir_kernel)
