// Each test plants a fault and sees it caught.
#include <array>
#include <cstdlib>

#include <pullback/tests/emulator/fixture.h>
#include <pullback/tests/emulator/sanitizer.h>

namespace pullback::emulator {
namespace {

using Faults = Emulated;
using FaultsDeathTest = Emulated;

// Each thread reads what its neighbour wrote, twice over. Either barrier can be left out.
__global__ void pass_along(int* out, int step, int omitted) {
  __shared__ int values[64];
  const int self = threadIdx.x, neighbour = self + step >= 0 && self + step < 64 ? self + step : self;
  values[self] = self;
  if (omitted != 1) __syncthreads();
  out[self] = values[neighbour] - neighbour;
  if (omitted != 2) __syncthreads();
  values[self] = -1;
}

TEST_F(Faults, AMissingBarrierGivesAWrongResultWithinTwoLaunches) {
  int* out = allocate<int>(64);
  for (const int step : {-32, -1, 1, 32}) {
    for (const int omitted : {0, 1, 2}) {
      bool right = true;
      for (int i = 0; i < 2; ++i) {
        run(pass_along, 1, 64, out, step, omitted);
        right &= download(out, 64) == std::vector<int>(64, 0);
      }
      EXPECT_EQ(right, omitted == 0) << "step " << step << ", without barrier " << omitted;
    }
  }
}

__global__ void skip_barrier() {
  if (threadIdx.x < 40) __syncthreads();
}

__global__ void split_barrier() {
  if (threadIdx.x < 32) __syncthreads();
  if (threadIdx.x >= 32) __syncthreads();
}

TEST_F(FaultsDeathTest, ADivergentBarrierAborts) {
  EXPECT_DEATH(run(skip_barrier, 1, 64), "divergent barrier: only 40 of 64 threads reach .*fault_test.cpp");
  EXPECT_DEATH(run(split_barrier, 1, 64), "divergent barrier: threads wait at both");
}

__global__ void shuffle_among(unsigned lanes, unsigned mask, int width, bool others_wait) {
  if (threadIdx.x < lanes) __shfl_down_sync(mask, 1.0f, 1, width);
  if (others_wait) __syncthreads();
}

TEST_F(FaultsDeathTest, AnAbsentLaneAborts) {
  EXPECT_DEATH(run(shuffle_among, 1, 32, 20, kAllLanes, 32, false), "absent lane: a shuffle reads lane 20");
  EXPECT_DEATH(run(shuffle_among, 1, 20, 32, kAllLanes, 32, false), "absent lane: a shuffle reads lane 20");
  EXPECT_DEATH(run(shuffle_among, 1, 32, 16, 0xffff, 32, true), "absent lane: a shuffle reads lane 16");
  EXPECT_DEATH(run(shuffle_among, 1, 32, 16, kAllLanes, 16, true), "absent lane: lane 16 never joins");
  EXPECT_DEATH(run(shuffle_among, 1, 32, 17, 0xffff, 16, true), "lane 16 is not in its own mask");
  EXPECT_DEATH(run(shuffle_among, 1, 32, 32, kAllLanes, 12, true), "width 12");
  run(shuffle_among, 1, 32, 16, 0xffff, 16, true);
}

__global__ void move_value(float* to, int to_index, const float* from, int from_index) {
  to[to_index] = from[from_index];
}

TEST_F(FaultsDeathTest, AnOverrunAborts) {
  float *whole = upload(std::vector<float>(64)), *ragged = upload(std::vector<float>(10));
  EXPECT_DEATH(run(move_value, 1, 1, whole, 64, ragged, 0), "overrun: offset 256 of an allocation of 256");
  EXPECT_DEATH(run(move_value, 1, 1, ragged, 0, whole, 64), "overrun: offset 256 of an allocation of 256");
#ifdef PULLBACK_ASAN
  EXPECT_DEATH(run(move_value, 1, 1, ragged, 10, whole, 0), "use-after-poison");
  EXPECT_DEATH(run(move_value, 1, 1, ragged, -1, whole, 0), "use-after-poison");
  EXPECT_DEATH(run(move_value, 1, 1, whole, 0, ragged, 10), "use-after-poison");
#else
  EXPECT_DEATH(run(move_value, 1, 1, ragged, 10, whole, 0),
               "overrun: a write just after an allocation of 40");
  EXPECT_DEATH(run(move_value, 1, 1, ragged, -1, whole, 0), "overrun: a write just before");
  run(move_value, 1, 1, whole, 0, ragged, 10);
  EXPECT_TRUE(isnan(download(whole, 1)[0]));
#endif
}

TEST_F(FaultsDeathTest, AHostAccessToDeviceMemoryAborts) {
  int* values = allocate<int>(1);
  volatile int* access = values;
  EXPECT_DEATH(*access = 1, "the host touched device memory");
  run(fill_kernel<int>, 1, 1, values, 1);
  EXPECT_DEATH(std::exit(*access), "the host touched device memory");
}

__global__ void write_through(int* const* table) { *table[0] = 3; }

TEST_F(FaultsDeathTest, AStalePointerInDeviceMemoryAborts) {
  int* values = nullptr;
  EXPECT_CUDA(cudaMalloc(&values, sizeof(int)));
  EXPECT_CUDA(cudaFree(values));
  EXPECT_DEATH(run(write_through, 1, 1, upload<int*>({values})), "an access to freed memory");
}

TEST_F(FaultsDeathTest, AGraphThatOutlivesItsMemoryAborts) {
  int* values = nullptr;
  EXPECT_CUDA(cudaMalloc(&values, sizeof(int)));
  begin_capture();
  EXPECT_CUDA(launch(fill_kernel<int>, 1, 1, values, 1));
  cudaGraphExec_t graph = end_capture();
  EXPECT_CUDA(cudaFree(values));
  EXPECT_DEATH((cudaGraphLaunch(graph, stream), cudaStreamSynchronize(stream)), "a graph uses freed memory");
  EXPECT_CUDA(cudaGraphExecDestroy(graph));
}

struct Operands {
  int rows, columns;
  std::int64_t count;
  const float* inputs[2];
};

__global__ void take_operands(const __grid_constant__ Operands) {}

TEST_F(Faults, AHostPointerAmongTheArgumentsIsRefused) {
  static float global;
  float local = 0;
  std::vector<float> small(4), large(1 << 20);
  const float* device = allocate<float>(1);
  for (float* host : {&global, &local, small.data(), large.data()}) {
    EXPECT_REFUSED(launch(fill_kernel<float>, 1, 1, host, 0), cudaErrorIllegalAddress, "host pointer");
    EXPECT_REFUSED(launch(take_operands, 1, 1, Operands{1, 1, 1, {device, host}}), cudaErrorIllegalAddress,
                   "host pointer");
  }
}

TEST_F(Faults, SizesAndEndPointersAreNotTakenForHostPointers) {
  const float* device = allocate<float>(64);
  for (int shift = 0; shift < 63; ++shift)
    run(take_operands, 1, 1, Operands{64, 1 << shift % 31, std::int64_t{1} << shift, {device + 64, nullptr}});
}

TEST_F(Faults, FreedMemoryIsRefused) {
  int* values = nullptr;
  EXPECT_CUDA(cudaMalloc(&values, sizeof(int)));
  EXPECT_CUDA(cudaFree(values));
  allocate<int>(1);
  EXPECT_REFUSED(launch(fill_kernel<int>, 1, 1, values, 0), cudaErrorIllegalAddress, "freed memory");
  EXPECT_REFUSED(cudaMemsetAsync(values, 0, 1, stream), cudaErrorInvalidValue, "freed memory");
  EXPECT_REFUSED(cudaFree(values), cudaErrorInvalidValue, "live allocation");
}

template <int kBytes>
__global__ void take_bytes(std::array<char, kBytes>) {}

TEST_F(Faults, LaunchLimitsAreEnforced) {
  for (const dim3 block : {dim3(0), dim3(1025), dim3(1, 1, 65), dim3(32, 33)}) {
    EXPECT_REFUSED(launch(skip_barrier, 1, block), cudaErrorInvalidConfiguration, "a block of");
  }
  for (const dim3 grid : {dim3(0), dim3(1u << 31), dim3(1, 65536), dim3(1, 1, 65536)}) {
    EXPECT_REFUSED(launch(skip_barrier, grid, 1), cudaErrorInvalidConfiguration, "a grid of");
  }
  EXPECT_REFUSED(launch(take_bytes<4097>, 1, 1, std::array<char, 4097>{}), cudaErrorInvalidValue,
                 "4097 bytes");
  run(take_bytes<4096>, 1, 1024, std::array<char, 4096>{});
}

TEST_F(Faults, BadCopiesAreRefused) {
  int host[3] = {}, *device = allocate<int>(2);
  EXPECT_REFUSED(cudaMemcpy(device, host, 8, cudaMemcpyDeviceToHost), cudaErrorInvalidValue,
                 "from host to device");
  EXPECT_REFUSED(cudaMemcpy(host, device, 8, cudaMemcpyDeviceToDevice), cudaErrorInvalidValue,
                 "from device to host");
  EXPECT_REFUSED(cudaMemcpy(host, device, 12, cudaMemcpyDeviceToHost), cudaErrorInvalidValue, "overrun");
  EXPECT_REFUSED(cudaMemcpy(device, device, 4, cudaMemcpyDeviceToDevice), cudaErrorInvalidValue, "overlap");
  EXPECT_REFUSED(cudaMemsetAsync(device + 1, 0, 8, stream), cudaErrorInvalidValue, "overrun");
  EXPECT_REFUSED(cudaMemsetAsync(host, 0, 4, stream), cudaErrorInvalidValue, "host pointer");
}

TEST_F(Faults, ForbiddenCallsInvalidateACapture) {
  int host = 0, *device = allocate<int>(1);
  void* fresh = nullptr;
  const auto expect_forbidden = [&](const char* words, cudaError_t status, auto call) {
    begin_capture();
    EXPECT_REFUSED(call(), status, words);
    EXPECT_EQ(launch(fill_kernel<int>, 1, 1, device, 0), cudaErrorStreamCaptureInvalidated);
    expect_invalidated_capture();
  };
  constexpr cudaError_t kUnsupported = cudaErrorStreamCaptureUnsupported,
                        kImplicit = cudaErrorStreamCaptureImplicit;
  expect_forbidden("an allocation during capture", kUnsupported, [&] { return cudaMalloc(&fresh, 4); });
  expect_forbidden("an allocation during capture", kUnsupported, [&] { return cudaMallocHost(&fresh, 4); });
  expect_forbidden("freeing", kUnsupported, [&] { return cudaFree(device); });
  expect_forbidden("synchronisation", kUnsupported, [&] { return cudaStreamSynchronize(stream); });
  expect_forbidden("synchronisation", kUnsupported, [&] { return cudaDeviceSynchronize(); });
  expect_forbidden("legacy stream", kImplicit, [&] { return cudaMemsetAsync(device, 0, 4); });
  expect_forbidden("legacy stream", kImplicit,
                   [&] { return cudaMemcpy(&host, device, 4, cudaMemcpyDefault); });
  expect_forbidden("pageable", kUnsupported,
                   [&] { return cudaMemcpyAsync(device, &host, 4, cudaMemcpyDefault, stream); });
  expect_forbidden("pageable", kUnsupported,
                   [&] { return cudaMemcpyAsync(&host, device, 4, cudaMemcpyDefault, stream); });
  run(fill_kernel<int>, 1, 1, device, 0);
}

}  // namespace
}  // namespace pullback::emulator
