pullback_test(bench SOURCES checks_test.cpp USES pullback_benchmarks)

# pullback_bench fails if any row fails its check. With no time to fill, it then runs each row only once more.
function(pullback_check_rows name program filter)
  add_test(NAME bench.${name} COMMAND ${program} --benchmark_min_time=0 --benchmark_filter=${filter} ${ARGN})
endfunction()
pullback_check_rows(rows pullback_bench "-1024x1024|512x512|4194304|65536x64|131072KiB|/8192/without|Chain/100000|point/3|cheetah/1")
pullback_check_rows(every_row pullback_bench .)
set_tests_properties(bench.every_row PROPERTIES LABELS slow)

# Ragged shapes, on each kernel set and on the emulated GPU, whose usual ones are too large for it.
pullback_check_rows(own_shapes pullback_emulated_bench -KiB --gemm=37x19x21 --gemm=1x1x1 --ladder=67x133x135 --ladder=1x2x3
                    --elements=301 --envs=3 --network=3-9-2/tanh/5)
pullback_check_rows(emulated pullback_emulated_bench "^cuda/(Peak/copy/16384|Cholesky|Solve|EagerOp|Autodiff|Iteration)")

get_target_property(sets pullback_kernels PULLBACK_KERNEL_SETS)
foreach(set IN LISTS sets)
  add_test(NAME bench.symbols.${set}
           COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DISA=${set} -DTABLE=kYardsticks "-DOBJECTS=$<TARGET_OBJECTS:pullback_bench_${set}>"
                   -P ${PROJECT_SOURCE_DIR}/tests/kernels/check_symbols.cmake)
  set_tests_properties(bench.symbols.${set} PROPERTIES LABELS optimised)
endforeach()

add_test(NAME bench.scripts COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/scripts_test.py $<TARGET_FILE:pullback_bench>)
