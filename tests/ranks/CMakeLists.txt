pullback_test(ranks AT_LENGTH USES pullback::runs pullback::walker SOURCES ranks_test.cpp training_test.cpp)

if(NOT TARGET pullback_mpi)
  return()
endif()
add_executable(pullback_emulated_mpi)
target_link_libraries(pullback_emulated_mpi PRIVATE pullback_mpi_main pullback_emulated_cuda)
add_executable(short_of_memory short_of_memory.cpp)
pullback_configure(short_of_memory)
target_link_libraries(short_of_memory PRIVATE pullback::engine MPI::MPI_CXX)
target_compile_options(short_of_memory PRIVATE -O0)
add_test(NAME ranks.mpi COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/mpi_test.sh $<TARGET_FILE:pullback> $<TARGET_FILE:pullback_mpi>
                                $<TARGET_FILE:pullback_emulated_mpi> $<TARGET_FILE:short_of_memory>)
# A hang must fail. Ranks wait by spinning, so they are slow beside other tests.
set_tests_properties(ranks.mpi PROPERTIES TIMEOUT 600 PROCESSORS 2 SKIP_RETURN_CODE 77)
