xir_library(math SOURCES function.cpp)
