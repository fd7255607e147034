xir_library(ir
  SOURCES diagnostic.cpp lexer.cpp literals.cpp ops.cpp parser.cpp printer.cpp typing.cpp verify.cpp
  PUBLIC xirrt_core)
