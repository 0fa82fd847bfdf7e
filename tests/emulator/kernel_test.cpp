// Correct kernels give the results that CUDA defines.
#include <climits>
#include <cmath>
#include <set>
#include <thread>

#include <pullback/tests/emulator/fixture.h>
#include <pullback/tests/emulator/sanitizer.h>

namespace pullback::emulator {
namespace {

using Kernels = Emulated;

__global__ void count_visits(int* visits) {
  const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  ++visits[block * blockDim.x * blockDim.y * blockDim.z + thread];
}

TEST_F(Kernels, EveryThreadRunsOnceUnderEverySchedule) {
  for (const dim3 grid : {dim3(1), dim3(2), dim3(16), dim3(3, 2, 5)}) {
    const int threads = grid.x * grid.y * grid.z * 70;
    int* visits = upload(std::vector<int>(threads));
    for (int i = 0; i < 6; ++i) run(count_visits, grid, dim3(5, 7, 2), visits);
    EXPECT_EQ(download(visits, threads), std::vector<int>(threads, 6));
  }
}

__global__ void log_blocks(int* count, int* order) { order[atomicAdd(count, 1)] = blockIdx.x; }

TEST_F(Kernels, TheOrderOfBlocksChanges) {
  std::set<std::vector<int>> orders;
  int* order = allocate<int>(8);
  for (int i = 0; i < 3; ++i) {
    run(log_blocks, 8, 1, upload<int>({0}), order);
    orders.insert(download(order, 8));
  }
  EXPECT_EQ(orders.size(), 3u);
}

template <class T>
__device__ __forceinline__ T block_sum(T value) {
  __shared__ T partial[32];
  for (int delta = 16; delta > 0; delta /= 2) value += __shfl_down_sync(kAllLanes, value, delta);
  if (threadIdx.x % warpSize == 0) partial[threadIdx.x / warpSize] = value;
  __syncthreads();
  value = 0;
  for (unsigned warp = 0; warp < blockDim.x / warpSize; ++warp) value += partial[warp];
  return value;
}

template <class T>
__global__ void __launch_bounds__(1024) sum_indices(T* __restrict__ sums) {
  const T sum = block_sum<T>(blockIdx.x + threadIdx.x);
  if (threadIdx.x == 7) sums[blockIdx.x] = sum;
}

TEST_F(Kernels, BarriersAndShufflesReduceABlock) {
  double* sums = allocate<double>(3);
  for (const int n : {32, 96, 1024}) {
    run(sum_indices<double>, 3, n, sums);
    const double first = n * (n - 1) / 2.0;
    EXPECT_EQ(download(sums, 3), (std::vector<double>{first, first + n, first + 2 * n}));
  }
}

TEST_F(Kernels, HostThreadsShareTheDevice) {
  std::vector<std::jthread> hosts;
  for (int n = 32; n <= 128; n += 32) {
    hosts.emplace_back([n, sum = allocate<float>(1)] {
      cudaLaunchConfig_t config{1, unsigned(n), 0, nullptr, nullptr, 0};
      EXPECT_CUDA(cudaStreamCreateWithFlags(&config.stream, cudaStreamNonBlocking));
      for (int i = 0; i < 100; ++i) {
        float result = 0;
        EXPECT_CUDA(cudaMemsetAsync(sum, 0, sizeof result, config.stream));
        EXPECT_CUDA(cudaLaunchKernelEx(&config, sum_indices<float>, sum));
        EXPECT_CUDA(cudaMemcpyAsync(&result, sum, sizeof result, cudaMemcpyDeviceToHost, config.stream));
        EXPECT_EQ(result, n * (n - 1) / 2);
      }
      EXPECT_CUDA(cudaStreamDestroy(config.stream));
    });
  }
}

template <class Function>
__global__ void per_lane(long long* out, Function function) {
  out[threadIdx.x] = function(int(threadIdx.x));
}

class Warps : public Emulated {
 protected:
  // Runs eight lanes, in both orders.
  template <class Function>
  void expect_lanes(Function function, const std::vector<long long>& expected) {
    for (int i = 0; i < 2; ++i) {
      auto* out = allocate<long long>(8);
      run(per_lane<Function>, 1, 8, out, function);
      EXPECT_EQ(download(out, 8), expected);
    }
  }
};

TEST_F(Warps, ShufflesKeepToTheirGroups) {
  expect_lanes([](int lane) { return __shfl_sync(0xff, lane, 5); }, {5, 5, 5, 5, 5, 5, 5, 5});
  expect_lanes([](int lane) { return __shfl_sync(0xff, lane, lane - 1, 4); }, {3, 0, 1, 2, 7, 4, 5, 6});
  expect_lanes([](int lane) { return __shfl_up_sync(0xff, lane, 2, 4); }, {0, 1, 0, 1, 4, 5, 4, 5});
  expect_lanes([](int lane) { return __shfl_down_sync(0xff, lane, 1, 4); }, {1, 2, 3, 3, 5, 6, 7, 7});
  expect_lanes([](int lane) { return __shfl_xor_sync(0xff, lane, 3); }, {3, 2, 1, 0, 7, 6, 5, 4});
  expect_lanes([](int lane) { return __shfl_xor_sync(0xff, lane, 4, 4); }, {0, 1, 2, 3, 0, 1, 2, 3});
}

TEST_F(Warps, ShufflesCarryEightBytes) {
  expect_lanes([](int lane) { return __shfl_xor_sync(0xff, lane * (1ll << 40), 1) >> 40; },
               {1, 0, 3, 2, 5, 4, 7, 6});
}

TEST_F(Warps, VotesNameTheLanesThatAgree) {
  expect_lanes([](int lane) { return __ballot_sync(0xff, lane % 3 == 0); },
               std::vector<long long>(8, 0b01001001));
  expect_lanes([](int lane) { return __match_any_sync(0xff, lane / 3); }, {7, 7, 7, 56, 56, 56, 192, 192});
  expect_lanes([](int lane) { return lane < 3 ? __popc(__ballot_sync(kAllLanes, 1)) : 0; },
               {3, 3, 3, 0, 0, 0, 0, 0});
}

TEST_F(Warps, PartOfAWarpMeetsWhileTheRestWaits) {
  const auto diverge = [](int lane) {
    const int value = lane >= 4 ? __shfl_sync(0xf0, lane, 6) : lane;
    return __shfl_xor_sync(0xff, value, 4);
  };
  expect_lanes(diverge, {6, 6, 6, 6, 0, 1, 2, 3});
}

TEST_F(Warps, SyncwarpOrdersSharedMemory) {
  const auto reverse = [](int lane) {
    __shared__ __align__(16) int values[8];
    values[lane] = lane;
    __syncwarp();
    return values[7 - lane];
  };
  expect_lanes(reverse, {7, 6, 5, 4, 3, 2, 1, 0});
}

__global__ void use_atomics(int* out) {
  const int id = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&out[0], id);
  atomicMin(&out[1], id - 5);
  atomicMax(&out[2], id);
  if (atomicCAS(&out[3], 0, 9) == 0) atomicAdd(&out[4], 1);
}

TEST_F(Kernels, AtomicsCombineEveryThread) {
  int* out = upload<int>({0, INT_MAX, INT_MIN, 0, 0});
  run(use_atomics, 4, 25, out);
  EXPECT_EQ(download(out, 5), (std::vector<int>{4950, -5, 99, 9, 1}));
}

template <class T>
__global__ void read_before_writing(T* out) {
  __shared__ T value;
  out[blockIdx.x] = value;
  value = 1;
}

TEST_F(Kernels, SharedMemoryStartsAsNaNAndTheHostKeepsItsThreadLocals) {
#if defined(__clang__) && defined(PULLBACK_ASAN)
  GTEST_SKIP() << "Shared memory is not poisoned under Clang's AddressSanitizer.";
#endif
  static thread_local volatile int host_value;
  host_value = 42;
  float* out = allocate<float>(4);
  for (int i = 0; i < 5; ++i) {
    EXPECT_CUDA(cudaMemsetAsync(out, 0, 4 * sizeof(float), stream));
    run(read_before_writing<float>, 4, 1, out);
    for (const float value : download(out, 4)) EXPECT_TRUE(std::isnan(value));
  }
  EXPECT_EQ(+host_value, 42);
}

__global__ void follow_pointer(int* const* table) { *table[0] = 3; }

TEST_F(Kernels, PointersMayBeStoredInDeviceMemory) {
  int* target = allocate<int>(1);
  run(follow_pointer, 1, 1, upload<int*>({target}));
  EXPECT_EQ(download(target, 1)[0], 3);
}

}  // namespace
}  // namespace pullback::emulator
