xir_library(plan SOURCES memory.cpp plan.cpp PUBLIC xir_tile)
