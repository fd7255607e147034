xir_library(stage
  SOURCES builder.cpp counters.cpp expr.cpp fold.cpp inline.cpp licence.cpp loosen.cpp lower.cpp lower_control.cpp
          lower_topk.cpp print.cpp reuse.cpp split_axes.cpp
  PUBLIC xir_index xir_scalar xir_ir)
