xir_library(xetal SOURCES xetal.cpp PUBLIC xir_ir)
