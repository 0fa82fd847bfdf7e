// Memory, streams, events and graphs behave as NVIDIA documents them.
#include <cmath>
#include <cstdlib>
#include <thread>

#include <pullback/tests/emulator/fixture.h>

namespace pullback::emulator {
namespace {

class Runtime : public Emulated {
 protected:
  Runtime() {
    EXPECT_CUDA(cudaMallocHost(&pinned, 2 * sizeof(int)));
    pinned[0] = pinned[1] = 0;
  }
  ~Runtime() override { EXPECT_CUDA(cudaFreeHost(pinned)); }

  void copy_async(int* to, const int* from) {
    EXPECT_CUDA(cudaMemcpyAsync(to, from, sizeof(int), cudaMemcpyDefault, stream));
  }

  int* pinned = nullptr;
  int* device = upload<int>({1});
};

__global__ void add_to(int* total, int amount) { *total += amount; }

TEST_F(Runtime, NewMemoryIsAlignedAndHoldsNaN) {
  const double* values = allocate<double>(1001);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(values) % 256, 0u);
  for (const double value : download(values, 1001)) EXPECT_TRUE(std::isnan(value));
}

TEST_F(Runtime, MemoryRunsOut) {
  std::size_t before = 0, after = 0, total = 0;
  EXPECT_CUDA(cudaMemGetInfo(&before, &total));
  allocate<char>(1024);
  EXPECT_CUDA(cudaMemGetInfo(&after, &total));
  EXPECT_EQ(total, 1u << 30);
  EXPECT_EQ(before - after, 1024u);
  void* pointer = nullptr;
  for (const std::size_t bytes : {after + 1, SIZE_MAX})
    EXPECT_EQ(cudaMalloc(&pointer, bytes), cudaErrorMemoryAllocation);
  EXPECT_STREQ(cudaGetErrorName(cudaGetLastError()), "cudaErrorMemoryAllocation");
  EXPECT_CUDA(cudaGetLastError());
}

TEST_F(Runtime, ACopyToPinnedMemoryArrivesWithTheSynchronisation) {
  copy_async(pinned, device);
  EXPECT_EQ(*pinned, 0);
  EXPECT_CUDA(cudaStreamSynchronize(stream));
  EXPECT_EQ(*pinned, 1);
}

TEST_F(Runtime, APageableSourceIsReadAtOnceAndAPinnedOneLater) {
  int pageable = 2;
  copy_async(device, &pageable);
  pageable = 3;
  EXPECT_EQ(download(device, 1)[0], 2);
  copy_async(device, pinned);
  *pinned = 4;
  EXPECT_EQ(download(device, 1)[0], 4);
}

TEST_F(Runtime, OnlyBlockingStreamsAreOrderedWithTheLegacyStream) {
  EXPECT_CUDA(cudaStreamSynchronize(stream));
  cudaLaunchConfig_t blocking{1, 1, 0, nullptr, nullptr, 0};
  EXPECT_CUDA(cudaStreamCreateWithFlags(&blocking.stream, cudaStreamDefault));
  int value = 5;
  EXPECT_CUDA(cudaMemcpy(device, &value, sizeof value, cudaMemcpyHostToDevice));
  EXPECT_EQ(download(device, 1)[0], 1);
  EXPECT_CUDA(cudaLaunchKernelEx(&blocking, add_to, device, 10));
  EXPECT_CUDA(launch(add_to, 1, 1, device, 100));
  EXPECT_CUDA(cudaMemcpy(&value, device, sizeof value, cudaMemcpyDeviceToHost));
  EXPECT_EQ(value, 15);
  EXPECT_CUDA(cudaStreamDestroy(blocking.stream));
  EXPECT_EQ(cudaStreamSynchronize(blocking.stream), cudaErrorInvalidResourceHandle);
}

TEST_F(Runtime, AnEventWaitsOnlyForEarlierWork) {
  cudaEvent_t event = nullptr;
  float milliseconds = -1;
  EXPECT_CUDA(cudaEventCreate(&event));
  EXPECT_EQ(cudaEventElapsedTime(&milliseconds, event, event), cudaErrorInvalidResourceHandle);
  copy_async(&pinned[0], device);
  EXPECT_CUDA(cudaEventRecord(event, stream));
  copy_async(&pinned[1], device);
  EXPECT_EQ(cudaEventElapsedTime(&milliseconds, event, event), cudaErrorNotReady);
  EXPECT_CUDA(cudaEventSynchronize(event));
  EXPECT_EQ(pinned[0], 1);
  EXPECT_EQ(pinned[1], 0);
  EXPECT_CUDA(cudaEventElapsedTime(&milliseconds, event, event));
  EXPECT_EQ(milliseconds, 0);

  begin_capture();
  EXPECT_CUDA(cudaEventRecord(event, stream));
  EXPECT_EQ(cudaEventSynchronize(event), cudaErrorCapturedEvent);
  expect_invalidated_capture();
  EXPECT_CUDA(cudaEventDestroy(event));
}

TEST_F(Runtime, AGraphRecordsWithoutRunningAndFreezesItsArguments) {
  int amount = 10;
  begin_capture();
  EXPECT_CUDA(launch(add_to, 1, 1, device, amount));
  copy_async(pinned, device);
  cudaGraphExec_t graph = end_capture();
  amount = 0;
  EXPECT_EQ(download(device, 1)[0], 1);

  const Counters before = counters();
  for (int i = 0; i < 5000; ++i) EXPECT_CUDA(cudaGraphLaunch(graph, stream));
  EXPECT_CUDA(cudaGraphExecDestroy(graph));
  EXPECT_CUDA(cudaDeviceSynchronize());
  EXPECT_EQ(*pinned, 50001);
  EXPECT_EQ(counters().graph_launches - before.graph_launches, 5000);
  EXPECT_EQ(counters().bytes_to_host - before.bytes_to_host, 20000);
  EXPECT_EQ(counters().kernel_launches, before.kernel_launches);
}

TEST_F(Runtime, AnotherThreadMayAllocateDuringACaptureButNotWaitForTheDevice) {
  begin_capture();
  std::thread([&] {
    allocate<int>(1);
    cudaGraph_t graph = nullptr;
    EXPECT_EQ(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureWrongThread);
  }).join();
  EXPECT_CUDA(cudaGraphExecDestroy(end_capture()));

  begin_capture();
  std::thread([] { EXPECT_EQ(cudaDeviceSynchronize(), cudaErrorStreamCaptureUnsupported); }).join();
  expect_invalidated_capture();
}

TEST_F(Runtime, CountersFollowTheCalls) {
  const Counters before = counters();
  run(add_to, 1, 1, upload<int>({1, 2, 3}), 1);
  const Counters after = counters();
  EXPECT_EQ(after.allocations - before.allocations, 1);
  EXPECT_EQ(after.kernel_launches - before.kernel_launches, 1);
  EXPECT_EQ(after.synchronisations - before.synchronisations, 1);
  EXPECT_EQ(after.bytes_to_device - before.bytes_to_device, 12);
  EXPECT_EQ(after.bytes_to_host, before.bytes_to_host);
}

TEST_F(Runtime, AMachineMayLackTheDriverOrTheDevice) {
  int count = 0, version = -1;
  setenv("PULLBACK_EMULATE", "no_driver", 1);
  EXPECT_EQ(cudaGetDeviceCount(&count), cudaErrorInsufficientDriver);
  EXPECT_CUDA(cudaDriverGetVersion(&version));
  EXPECT_EQ(version, 0);
  setenv("PULLBACK_EMULATE", "no_device", 1);
  EXPECT_EQ(cudaGetDeviceCount(&count), cudaErrorNoDevice);
  EXPECT_CUDA(cudaDriverGetVersion(&version));
  EXPECT_EQ(version, CUDART_VERSION);
  unsetenv("PULLBACK_EMULATE");
  EXPECT_CUDA(cudaGetDeviceCount(&count));
  EXPECT_EQ(count, 1);
  EXPECT_EQ(cudaSetDevice(1), cudaErrorInvalidDevice);
}

}  // namespace
}  // namespace pullback::emulator
