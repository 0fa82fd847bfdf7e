// Each race here gives the right result in either order of threads and blocks, so only the search can see it.
#include <cmath>

#include <pullback/tests/emulator/fixture.h>

namespace pullback::cuda {
extern __shared__ uint4 dynamic_shared[];
}

namespace pullback::emulator {
namespace {

class Races : public Emulated {
 protected:
#ifndef PULLBACK_WATCH
  void SetUp() override { GTEST_SKIP() << "this build does not watch its kernels"; }
#endif
};
using RacesDeathTest = Races;

__global__ void count_in_shared(int* out, bool takes_turns) {
  __shared__ int total;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  for (unsigned turn = 0; turn < blockDim.x; ++turn) {
    if (turn == threadIdx.x) total += 1;
    if (takes_turns) __syncthreads();
  }
  __syncthreads();
  if (threadIdx.x == 0) *out = total;
}

TEST_F(RacesDeathTest, BetweenBarriersAbort) {
  int* out = allocate<int>(1);
  run(count_in_shared, 1, 8, out, true);
  EXPECT_EQ(download(out, 1)[0], 8);
  EXPECT_DEATH(run(count_in_shared, 1, 8, out, false),
               "race: .* another thread wrote since the last barrier.*shared");
}

__global__ void sum_in_last_block(int* parts, unsigned* finished, bool fences) {
  __shared__ bool is_last;
  parts[1 + blockIdx.x] = 1;
  if (fences) __threadfence();
  __syncthreads();
  is_last = atomicInc(finished, gridDim.x - 1) == gridDim.x - 1;
  __syncthreads();
  for (unsigned block = 0; is_last && block < gridDim.x; ++block) parts[0] += parts[1 + block];
}

__global__ void count_blocks(int* total) { *total += 1; }

TEST_F(RacesDeathTest, BetweenBlocksAbortUnlessAFenceOrdersThem) {
  int* parts = upload(std::vector(6, 0));
  unsigned* finished = upload(std::vector{0U});
  run(sum_in_last_block, 5, 1, parts, finished, true);
  EXPECT_EQ(download(parts, 1)[0], 5);
  EXPECT_DEATH(run(sum_in_last_block, 5, 1, parts, finished, false),
               "race: this thread reads what another block wrote");
  EXPECT_DEATH(run(count_blocks, 2, 1, parts), "race: .* another block wrote");
}

__global__ void copy_through_shared(const float* from, float* to, int stride) {
  auto* const held = reinterpret_cast<float*>(cuda::dynamic_shared);
  held[threadIdx.x] = from[threadIdx.x * stride];
  __syncthreads();
  to[blockIdx.x * blockDim.x + threadIdx.x] = held[blockDim.x - 1 - threadIdx.x];
}

TEST_F(RacesDeathTest, DynamicSharedMemoryHasItsLimitsAndTrafficIsCountedInSectors) {
  const float* from = upload(std::vector(32 * 16, 1.0F));
  float* to = allocate<float>(64);
  const auto copy = [&](std::size_t shared_bytes, int stride) {
    const cudaLaunchConfig_t config{2, 32, shared_bytes, stream, nullptr, 0};
    const cudaError_t status = cudaLaunchKernelEx(&config, copy_through_shared, from, to, stride);
    EXPECT_CUDA(cudaStreamSynchronize(stream));
    return status;
  };
  EXPECT_REFUSED(copy(49 << 10, 1), cudaErrorInvalidValue, "cudaFuncSetAttribute");
  EXPECT_CUDA(
      cudaFuncSetAttribute(copy_through_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 49 << 10));
  for (const auto& [stride, sectors] : {std::pair{0, 1}, {1, 4}, {16, 32}}) {
    const Counters before = counters();
    EXPECT_CUDA(copy(49 << 10, stride));
    EXPECT_EQ(counters().global_bytes - before.global_bytes, 2 * 32 * (sectors + 4));
    EXPECT_EQ(counters().launches_run - before.launches_run, 1);
  }
  EXPECT_DEATH(copy(124, 1), "overrun: offset 124 of 124 bytes of dynamic shared");
}

__global__ void exponentials(float* out) {
  out[threadIdx.x] = std::exp(static_cast<float>(threadIdx.x) / 64);
}

TEST_F(Emulated, TranscendentalFunctionsDifferFromTheHostsInTheLastPlace) {
  float* out = allocate<float>(64);
  run(exponentials, 1, 64, out);
  int different = 0, i = 0;
  for (const float found : download(out, 64)) {
    const float expected = std::exp(static_cast<float>(i++) / 64);
    EXPECT_EQ(std::nextafter(expected, found), found);
    different += found != expected ? 1 : 0;
  }
  EXPECT_GT(different, 20);
}

}  // namespace
}  // namespace pullback::emulator
