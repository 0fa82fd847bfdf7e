# pullback_mpi is the pullback program on the ranks that mpirun starts. Nothing else links MPI.
pullback_expose(mpi cli/mpi)
cmake_dependent_option(PULLBACK_MPI "Build pullback_mpi if MPI is found" ${PROJECT_IS_TOP_LEVEL}
                       "PULLBACK_CLI;NOT CMAKE_CROSSCOMPILING" OFF)
if(PULLBACK_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI QUIET COMPONENTS CXX GLOBAL)
endif()
if(NOT PULLBACK_MPI OR NOT MPI_CXX_FOUND)
  return()
endif()

add_library(pullback_mpi_main OBJECT main.cpp)
pullback_configure(pullback_mpi_main)
target_link_libraries(pullback_mpi_main PUBLIC MPI::MPI_CXX pullback::cli pullback::walker)

add_executable(pullback_mpi)
target_link_libraries(pullback_mpi PRIVATE pullback_mpi_main pullback::cuda)
