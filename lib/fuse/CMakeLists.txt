xir_library(fuse
  SOURCES cluster.cpp contraction_layout.cpp cost.cpp fuse.cpp group.cpp halves.cpp layout.cpp pack.cpp pieces.cpp
          print.cpp profile.cpp rowwise.cpp share.cpp side_by_side.cpp split.cpp stencil.cpp sweep_shape.cpp
  PUBLIC xir_stage xir_schedule)
