find_package(benchmark REQUIRED)
pullback_expose(bench)

# Everything but the GPU's part, which the tests also build for their emulator, and the user's own kernels.
add_library(pullback_benchmarks STATIC
            harness/checks.cpp harness/launch.cpp harness/peaks.cpp harness/runner.cpp cpu/blas.cpp cpu/targets.cpp
            rows/autodiff.cpp rows/environments.cpp rows/fused.cpp rows/gemm.cpp rows/iterations.cpp rows/kernels.cpp
            rows/meta_gradient.cpp rows/plain.cpp rows/policy.cpp rows/rows.cpp rows/shapes.cpp rows/updates.cpp
            ../tests/kernels/reference.cpp)
pullback_configure(pullback_benchmarks)
set_target_properties(pullback_benchmarks PROPERTIES UNITY_BUILD_BATCH_SIZE 0 EXPORT_NAME detail_benchmarks)
# It alone needs the user's kernels.
set_source_files_properties(rows/rows.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(pullback_benchmarks PUBLIC pullback::algos pullback::walker benchmark::benchmark ${CMAKE_DL_LIBS})
# The checks' plain loops gain from it.
target_compile_options(pullback_benchmarks PRIVATE -ftree-vectorize)

# Eigen and the ladder take their flags from each of the library's kernel sets, Eigen's new name included.
get_target_property(sets pullback_kernels PULLBACK_KERNEL_SETS)
foreach(isa IN LISTS sets)
  set(target pullback_bench_${isa})
  add_library(${target} OBJECT cpu/isa/ladder.cpp cpu/isa/yardsticks.cpp)
  pullback_configure(${target})
  target_link_libraries(${target} PRIVATE pullback::eigen)
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF
                        COMPILE_DEFINITIONS $<TARGET_PROPERTY:pullback_kernels_${isa},COMPILE_DEFINITIONS>
                        COMPILE_OPTIONS $<TARGET_PROPERTY:pullback_kernels_${isa},COMPILE_OPTIONS>)
  target_sources(pullback_benchmarks PRIVATE $<TARGET_OBJECTS:${target}>)
  string(APPEND compiled_sets "PULLBACK_SET(${isa})")
endforeach()
set_source_files_properties(cpu/isa/ladder.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-tree-vectorize")
target_compile_definitions(pullback_benchmarks PRIVATE "PULLBACK_KERNEL_SETS=${compiled_sets}")

# pullback::bench is the whole program but for add_own_rows, which whoever links it defines.
set(cuda_sources cuda/target.cpp cuda/ladder.cu cuda/peak.cu)
add_library(pullback_bench_main OBJECT main.cpp)
add_library(pullback_bench_harness STATIC $<TARGET_OBJECTS:pullback_bench_main>)
add_library(pullback::bench ALIAS pullback_bench_harness)
set_target_properties(pullback_bench_harness PROPERTIES EXPORT_NAME bench)
if(PULLBACK_HAS_CUDA)
  target_sources(pullback_bench_harness PRIVATE ${cuda_sources})
  target_link_libraries(pullback_bench_harness PRIVATE CUDA::cudart_static)
  target_compile_options(pullback_bench_harness PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:$<TARGET_PROPERTY:pullback_cuda,COMPILE_OPTIONS>>)
else()
  target_sources(pullback_bench_harness PRIVATE cuda/absent.cpp)
endif()
target_link_libraries(pullback_bench_harness PRIVATE pullback::cuda)
list(TRANSFORM cuda_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set_target_properties(pullback_bench_harness PROPERTIES PULLBACK_CUDA_SOURCES "${cuda_sources}")

# Google Benchmark 1.7 refuses a unit on a time, and later ones ask for it.
if(benchmark_VERSION VERSION_GREATER_EQUAL 1.8)
  set(suffix s)
endif()
target_compile_definitions(pullback_bench_main PRIVATE PULLBACK_SECONDS_SUFFIX="${suffix}")

add_library(pullback_own_kernels OBJECT own_kernels.cpp)
foreach(target pullback_bench_main pullback_bench_harness pullback_own_kernels)
  pullback_configure(${target})
  target_link_libraries(${target} PUBLIC pullback_benchmarks)
endforeach()
add_executable(pullback_bench)
target_link_libraries(pullback_bench PRIVATE pullback_own_kernels pullback::bench)
