// What the emulator's own tests share.
#pragma once

#include <string>
#include <vector>

#include <cuda_runtime.h>
#include <emulator.h>
#include <gtest/gtest.h>

#define EXPECT_CUDA(call) EXPECT_EQ(call, cudaSuccess)
#define EXPECT_REFUSED(call, status, words) \
  EXPECT_EQ(call, status);                  \
  EXPECT_PRED_FORMAT2(testing::IsSubstring, words, pullback::emulator::last_refusal())

namespace pullback::emulator {

inline constexpr unsigned kAllLanes = 0xffffffff;

template <class T>
__global__ void fill_kernel(T* out, T value) {
  out[blockIdx.x * blockDim.x + threadIdx.x] = value;
}

/// Gives a test a non-blocking stream, and device memory that is freed after it.
class Emulated : public testing::Test {
 protected:
  Emulated() { EXPECT_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking)); }
  ~Emulated() override {
    EXPECT_CUDA(cudaStreamDestroy(stream));
    for (void* pointer : owned_) EXPECT_CUDA(cudaFree(pointer));
  }

  template <class T>
  T* allocate(std::size_t count) {
    T* pointer = nullptr;
    EXPECT_CUDA(cudaMalloc(&pointer, count * sizeof(T)));
    owned_.push_back(pointer);
    return pointer;
  }

  template <class T>
  T* upload(const std::vector<T>& values) {
    T* pointer = allocate<T>(values.size());
    EXPECT_CUDA(
        cudaMemcpyAsync(pointer, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice, stream));
    return pointer;
  }

  template <class T>
  std::vector<T> download(const T* pointer, std::size_t count) {
    std::vector<T> values(count);
    EXPECT_CUDA(cudaMemcpyAsync(values.data(), pointer, count * sizeof(T), cudaMemcpyDeviceToHost, stream));
    EXPECT_CUDA(cudaStreamSynchronize(stream));
    return values;
  }

  template <class... Params, class... Args>
  cudaError_t launch(void (*kernel)(Params...), dim3 grid, dim3 block, const Args&... args) {
    const cudaLaunchConfig_t config{grid, block, 0, stream, nullptr, 0};
    return cudaLaunchKernelEx(&config, kernel, args...);
  }

  /// Launches and waits.
  template <class... Args>
  void run(const Args&... args) {
    EXPECT_CUDA(launch(args...));
    EXPECT_CUDA(cudaStreamSynchronize(stream));
  }

  void begin_capture() { EXPECT_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal)); }

  cudaGraphExec_t end_capture() {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    EXPECT_CUDA(cudaStreamEndCapture(stream, &graph));
    EXPECT_CUDA(cudaGraphInstantiate(&executable, graph, 0));
    EXPECT_CUDA(cudaGraphDestroy(graph));
    return executable;
  }

  void expect_invalidated_capture() {
    cudaGraph_t graph = nullptr;
    EXPECT_EQ(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);
    EXPECT_EQ(graph, nullptr);
  }

  cudaStream_t stream = nullptr;

 private:
  std::vector<void*> owned_;
};

}  // namespace pullback::emulator
