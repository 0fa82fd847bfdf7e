#include <iostream>

#include <pullback/cli/command_line.h>
#include <pullback/cli/commands.h>
#include <pullback/mpi/communicator.h>
#include <pullback/walker/walker.h>

// NOLINTNEXTLINE(bugprone-exception-escape): on the world's communicator, MPI ends the job before any throw.
int main(int argc, char** argv) {
  int threading = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
  if (threading < MPI_THREAD_FUNNELED) {
    std::cerr << "pullback_mpi: this MPI does not allow threads (MPI_THREAD_FUNNELED), and a run uses them\n";
    MPI_Finalize();
    return pullback::cli::kBadInput;
  }
  pullback::offer_walker();
  const int status = pullback::command_line(
      argc, argv, {.cuda = pullback::Device::cuda, .ranks = pullback::mpi_ranks(MPI_COMM_WORLD)});
  // mpirun kills all ranks once one has ended in failure, and rank 0 may still have to say why.
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return status;
}
