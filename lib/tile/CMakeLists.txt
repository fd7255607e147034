xir_library(tile
  SOURCES cached_stencil.cpp evaluator.cpp fitness.cpp followers.cpp group.cpp halved.cpp lookahead.cpp matrix.cpp ordered.cpp
          phases.cpp ring.cpp row_tile.cpp rowwise.cpp sliding.cpp staged.cpp stencil.cpp sweep.cpp sweep_products.cpp
          team.cpp
  PUBLIC xir_fuse xir_kernel)
