pullback_test(ranks AT_LENGTH USES pullback::runs pullback::walker SOURCES ranks_test.cpp training_test.cpp)

if(NOT TARGET pullback_mpi)
  return()
endif()
add_executable(pullback_emulated_mpi)
target_link_libraries(pullback_emulated_mpi PRIVATE pullback_mpi_main pullback_cli pullback_emulated_cuda)
add_test(NAME ranks.mpi COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/mpi_test.sh $<TARGET_FILE:pullback> $<TARGET_FILE:pullback_mpi>
                                $<TARGET_FILE:pullback_emulated_mpi>)
# A hang must fail. Ranks wait by spinning, so they are slow beside other tests.
set_tests_properties(ranks.mpi PROPERTIES TIMEOUT 600 PROCESSORS 2)
