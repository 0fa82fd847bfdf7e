#pragma once

#include <algorithm>

#include <pullback/kernels/cuda/routine.h>

namespace pullback::cuda {

constexpr int kThreads = 256, kWarp = 32;

PULLBACK_SHARED constexpr int64_t ceil_div(int64_t count, int64_t each) { return (count + each - 1) / each; }
PULLBACK_SHARED constexpr int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

/// Queues `blocks` blocks of `kThreads` threads. There is no <<<>>>, so a host compiler can build these
/// sources too.
template <class... Parameters, class... Arguments>
void launch_with_shared(void (*kernel)(Parameters...), int64_t blocks, int shared_bytes, cudaStream_t stream,
                        const Arguments&... arguments) {
  if (blocks == 0) return;
  check(blocks <= INT32_MAX ? cudaSuccess : cudaErrorInvalidConfiguration, "sizing a grid");
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(blocks));
  config.blockDim = dim3(kThreads);
  config.dynamicSmemBytes = shared_bytes;
  config.stream = stream;
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
}

template <class Kernel, class... Arguments>
void launch(Kernel kernel, int64_t blocks, cudaStream_t stream, const Arguments&... arguments) {
  launch_with_shared(kernel, blocks, 0, stream, arguments...);
}

/// Queues at least `count` threads. The kernel must leave out those whose `thread_number()` is too high.
template <class Kernel, class... Arguments>
void launch_each(Kernel kernel, int64_t count, cudaStream_t stream, const Arguments&... arguments) {
  launch(kernel, ceil_div(count, kThreads), stream, arguments...);
}

/// A grid that does `launch_each`.
template <class Kernel, class... Arguments>
Grid each(Kernel kernel, int64_t count, Arguments... arguments) {
  return {[=](cudaStream_t stream) { launch_each(kernel, count, stream, arguments...); }};
}

__device__ inline int64_t thread_number() { return int64_t{blockIdx.x} * kThreads + threadIdx.x; }

/// Calls `f` with a zero of float32 or float64.
template <class F>
auto with_float(DType dtype, F f) {
  return dtype == DType::float32 ? f(float{}) : f(double{});
}

}  // namespace pullback::cuda
