find_package(benchmark REQUIRED)
pullback_expose(bench)

add_library(pullback_benchmarks OBJECT kernel_benchmarks.cpp engine_benchmarks.cpp maml_benchmarks.cpp policy_benchmarks.cpp
                                       main.cpp)
pullback_configure(pullback_benchmarks)
target_link_libraries(pullback_benchmarks PUBLIC pullback::algos benchmark::benchmark)

add_executable(pullback_bench)
target_link_libraries(pullback_bench PRIVATE pullback_benchmarks pullback::cuda)
