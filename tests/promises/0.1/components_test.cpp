#include <pullback/version.h>
#ifdef HAS_WALKER
#include <pullback/walker/walker.h>
#endif
#ifdef HAS_MPI
#include <pullback/mpi/communicator.h>
#endif

#include "near.h"

TEST(Components, HaveAVersion) {
  EXPECT_EQ(pb::text(PULLBACK_VERSION_MAJOR, '.', PULLBACK_VERSION_MINOR, '.', PULLBACK_VERSION_PATCH),
            PULLBACK_VERSION);
}

#ifdef HAS_WALKER
TEST(Components, OfferTheWalker) {
  pb::offer_walker();
  EXPECT_EQ(pb::built_in_environment("BipedalWalker-v3").spec().observation.size(), 24);
}
#endif

#ifdef HAS_CUDA
TEST(Components, OfferAGpuOrSayWhyNot) {
  try {
    EXPECT_EQ(pb::Device::cuda().name(), "cuda");
  } catch (const pb::InputError& error) {
    EXPECT_STRNE(error.what(), "");
  }
}
#endif

#ifdef HAS_MPI
static_assert(std::is_same_v<decltype(pb::mpi_ranks(MPI_COMM_WORLD)), pb::Ranks>);
#endif
