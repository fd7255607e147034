xir_library(emit SOURCES opencl.cpp product.cpp spelling.cpp PUBLIC xir_kernel xir_schedule)
