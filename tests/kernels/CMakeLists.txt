pullback_test(kernels ON_EACH_DEVICE ON_EACH_KERNEL_SET USES pullback::engine
              SOURCES harness.cpp reference.cpp array_kernels_test.cpp gemm_test.cpp map_test.cpp random_test.cpp)

get_target_property(sets pullback_kernels PULLBACK_KERNEL_SETS)
foreach(set IN LISTS sets)
  add_test(NAME symbols.${set}
           COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DISA=${set} -DTABLE=kKernelSet "-DOBJECTS=$<TARGET_OBJECTS:pullback_kernels_${set}>"
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/check_symbols.cmake)
  set_tests_properties(symbols.${set} PROPERTIES LABELS optimised)
endforeach()
