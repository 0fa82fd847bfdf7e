#include <pullback/bench/cuda/kernels.h>
#include <pullback/kernels/cuda/launch.cuh>

namespace pullback::bench {
namespace {

/// `one` is an argument so that the compiler cannot know it.
__global__ void count_up(float* counts, int64_t jobs, float one) {
  constexpr int kChains = 8;
  if (cuda::thread_number() >= jobs) return;
  float chains[kChains], total = 0;
#pragma unroll
  for (int i = 0; i < kChains; ++i) chains[i] = static_cast<float>(i);
#pragma unroll 32
  for (int round = 0; round < kMultiplyAddsPerThread / kChains; ++round) {
#pragma unroll
    for (float& chain : chains) chain = fmaf(chain, one, one);
  }
#pragma unroll
  for (int i = 0; i < kChains; ++i) total += chains[i] - static_cast<float>(i);
  counts[cuda::thread_number()] = total;
}

}  // namespace

void queue_multiply_adds(float* counts, int64_t jobs, void* stream) {
  cuda::launch_each(count_up, jobs, static_cast<cudaStream_t>(stream), counts, jobs, 1.0F);
}

}  // namespace pullback::bench
