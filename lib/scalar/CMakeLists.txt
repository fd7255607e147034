xir_library(scalar SOURCES operator.cpp PUBLIC xirrt_core)
