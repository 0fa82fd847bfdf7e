#include <iostream>

#include <pullback/cli/commands.h>
#include <pullback/cli/program.h>
#include <pullback/mpi/communicator.h>

// NOLINTNEXTLINE(bugprone-exception-escape): on the world's communicator, MPI ends the job before any throw.
int main(int argc, char** argv) {
  int threading = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
  if (threading < MPI_THREAD_FUNNELED) {
    std::cerr << "pullback_mpi: this MPI does not allow threads (MPI_THREAD_FUNNELED), and a run uses them\n";
    MPI_Finalize();
    return pullback::cli::kBadInput;
  }
  const int status = pullback::cli::run_program(argc, argv, pullback::mpi_ranks(MPI_COMM_WORLD));
  // mpirun kills all ranks once one has ended in failure, and rank 0 may still have to say why.
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return status;
}
