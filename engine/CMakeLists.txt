pullback_layer(
  engine
  ABOVE kernels
  USES Threads::Threads
  HEADERS_OF nlohmann_json::nlohmann_json
  SOURCES cpu_backend.cpp custom_op.cpp device.cpp diagnose.cpp generator.cpp lower.cpp named.cpp node.cpp print.cpp
          profiler.cpp tensor.cpp thread_pool.cpp trace.cpp variable.cpp
          ops/composed.cpp ops/elementwise.cpp ops/indexing.cpp ops/matrices.cpp ops/reductions.cpp ops/rules.cpp
          ops/shapes.cpp
          compile/fusion.cpp compile/gemm_folding.cpp compile/grouping.cpp compile/import.cpp compile/memory.cpp
          compile/plan.cpp compile/program.cpp compile/recompute.cpp compile/row_blocks.cpp compile/signature.cpp
          compile/simplify.cpp compile/timers.cpp
  APART checksum.cpp error.cpp files.cpp message.cpp ranks.cpp shape.cpp tensor_file.cpp tensor_reader.cpp)
# Under its own name, the linker could swap in the host's copy, which may be built to abort where ours throws.
target_compile_definitions(pullback_engine PRIVATE nlohmann=pullback_nlohmann)
