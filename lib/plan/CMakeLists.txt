xir_library(plan SOURCES dispatch.cpp fit.cpp memory.cpp plan.cpp PUBLIC xir_tile)
