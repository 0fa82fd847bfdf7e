// For mpirun. Whichever large allocation of an exchange fails on rank 1, all ranks must throw and stay in
// step.
#include <cstdlib>
#include <iostream>

#include <pullback/engine/ranks/cooperation.h>
#include <pullback/mpi/communicator.h>

namespace {

constexpr size_t kLarge = 4 << 20;
int large_ones_left = -1;

}  // namespace

void* operator new(size_t bytes) {
  void* const memory = bytes >= kLarge && large_ones_left-- == 0 ? nullptr : std::malloc(bytes);
  return memory != nullptr ? memory : throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const pullback::Ranks ranks = pullback::mpi_ranks(MPI_COMM_WORLD);
  for (int allowed = 0; allowed < 3; ++allowed) {
    if (ranks.rank() == 1) large_ones_left = allowed;
    std::string outcome = "gathered";
    try {
      ranks.together([&] { ranks.gather([&] { return std::string(ranks.is_first() ? kLarge : 0, 'x'); }); });
    } catch (const std::exception& error) {
      outcome = error.what();
    }
    require_same(ranks, "their outcomes", outcome);
    if (ranks.is_first()) std::cout << outcome << ". ";
  }
  MPI_Finalize();
}
