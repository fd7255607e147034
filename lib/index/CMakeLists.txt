xir_library(index SOURCES algebra.cpp index.cpp)
