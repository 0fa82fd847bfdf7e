pullback_test(engine ON_EACH_DEVICE USES pullback::engine SOURCES generator_test.cpp matrices_test.cpp ops_test.cpp tensor_test.cpp variable_test.cpp)
pullback_test(compile ON_EACH_DEVICE ON_EACH_KERNEL_SET AT_LENGTH USES pullback::autodiff
              SOURCES compile_test.cpp convolution_test.cpp passes_test.cpp profile_test.cpp random_program.cpp random_programs_test.cpp)

pullback_test(engine_host USES pullback::autodiff pullback_test_allocations
              SOURCES host_memory_test.cpp tensor_file_test.cpp)

# The passes are the same for every kernel set, so the slow sanitizer build tries them on one.
get_target_property(sets pullback_kernels PULLBACK_KERNEL_SETS)
if(avx2 IN_LIST sets)
  list(REMOVE_ITEM sets avx2)
  foreach(set IN LISTS sets)
    set_tests_properties(compile.${set} PROPERTIES LABELS optimised)
  endforeach()
endif()
