xir_library(plan SOURCES dispatch.cpp memory.cpp plan.cpp PUBLIC xir_tile)
