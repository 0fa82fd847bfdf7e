pullback_layer(
  engine
  ABOVE kernels
  USES $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> Threads::Threads
  SOURCES cpu_backend.cpp custom_op.cpp device.cpp diagnose.cpp error.cpp files.cpp generator.cpp lower.cpp named.cpp
          node.cpp print.cpp shape.cpp tensor.cpp tensor_file.cpp thread_pool.cpp trace.cpp variable.cpp
          ops/composed.cpp ops/elementwise.cpp ops/indexing.cpp ops/matrices.cpp ops/reductions.cpp ops/rules.cpp
          ops/shapes.cpp
          compile/fusion.cpp compile/gemm_folding.cpp compile/grouping.cpp compile/import.cpp compile/memory.cpp
          compile/plan.cpp compile/program.cpp compile/row_blocks.cpp compile/signature.cpp compile/simplify.cpp)
