set(os posix)
if(WIN32)
  set(os windows)
endif()
pullback_layer(
  engine
  ABOVE kernels
  USES Threads::Threads
  HEADERS_OF nlohmann_json::nlohmann_json pullback::protozero
  SOURCES backend/cpu_backend.cpp backend/task_runner.cpp custom_op.cpp device.cpp generator.cpp named.cpp print.cpp
          graph/diagnose.cpp graph/lower.cpp graph/node.cpp graph/trace.cpp
          profile.cpp support/interrupt.cpp support/require.cpp tensor.cpp thread_pool.cpp variable.cpp
          ops/composed.cpp ops/elementwise.cpp ops/indexing.cpp ops/matrices.cpp ops/reductions.cpp ops/rules.cpp
          ops/shapes.cpp
          compile/plan.cpp compile/program.cpp compile/hazards.cpp compile/memory.cpp compile/schedule.cpp
          compile/signature.cpp compile/timers.cpp
  APART os/${os}.cpp shape.cpp files/checksum.cpp frozen/interpreter.cpp ranks/message.cpp shards.cpp threads/helpers.cpp
  COLD compile/fusion.cpp compile/gemm_folding.cpp compile/grouping.cpp compile/import.cpp compile/parts.cpp
       compile/recompute.cpp compile/row_blocks.cpp compile/rows.cpp compile/simplify.cpp ranks.cpp
       compile/fuse_kernels.cpp compile/fused_loop.cpp compile/fused_step.cpp compile/self_check.cpp compile/windows.cpp
       graph/traced_function.cpp ops/numerical.cpp
       frozen/onnx_printer.cpp ops/convolution.cpp tensor_file.cpp files/files.cpp files/npy.cpp files/read_tensors.cpp files/tensor_reader.cpp frozen/c_printer.cpp
       frozen/freeze.cpp frozen/graph.cpp frozen/text.cpp support/cpu_quota.cpp support/memory_limit.cpp support/names.cpp)
# Under its own name, the linker could swap in the host's copy, which may be built to abort where ours throws.
target_compile_definitions(pullback_engine PRIVATE nlohmann=pullback_nlohmann protozero=pullback_protozero)
