xir_library(simplify
  SOURCES common.cpp dead.cpp fold.cpp freeze.cpp narrow.cpp ranges.cpp rewrite.cpp
  PUBLIC xir_ir
  PRIVATE xir_interp)
