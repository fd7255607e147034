find_package(Threads REQUIRED)
xir_library(xetal
  SOURCES spelling.cpp lexer.cpp parser.cpp imports.cpp resolve.cpp inference.cpp evaluator.cpp xetal.cpp
          graph.cpp extraction.cpp bounds.cpp arrays.cpp
          primitives.cpp arithmetic.cpp structure.cpp search.cpp operators.cpp loops.cpp text.cpp
  PUBLIC xir_ir
  PRIVATE xir_interp Threads::Threads)
