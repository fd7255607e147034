xir_library(fuse SOURCES cluster.cpp cost.cpp fuse.cpp group.cpp pack.cpp split.cpp stencil.cpp PUBLIC xir_stage xir_schedule)
