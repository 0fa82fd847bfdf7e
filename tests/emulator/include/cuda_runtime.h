// The part of the CUDA runtime that pullback uses, emulated on the host. See emulator.h.
#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "cuda_language.h"

#define CUDART_VERSION 13000

// Name, NVIDIA's number, description.
#define PULLBACK_CUDA_STATUSES(X)                                                            \
  X(cudaSuccess, 0, "no error")                                                              \
  X(cudaErrorInvalidValue, 1, "invalid argument")                                            \
  X(cudaErrorMemoryAllocation, 2, "out of memory")                                           \
  X(cudaErrorInvalidConfiguration, 9, "invalid launch configuration")                        \
  X(cudaErrorInvalidMemcpyDirection, 21, "invalid copy direction")                           \
  X(cudaErrorInsufficientDriver, 35, "the CUDA driver is missing or older than the runtime") \
  X(cudaErrorNoDevice, 100, "no CUDA-capable device is detected")                            \
  X(cudaErrorInvalidDevice, 101, "invalid device ordinal")                                   \
  X(cudaErrorInvalidResourceHandle, 400, "invalid resource handle")                          \
  X(cudaErrorIllegalState, 401, "not possible in the present state")                         \
  X(cudaErrorNotReady, 600, "device not ready")                                              \
  X(cudaErrorIllegalAddress, 700, "illegal memory access")                                   \
  X(cudaErrorNotSupported, 801, "operation not supported")                                   \
  X(cudaErrorStreamCaptureUnsupported, 900, "not permitted while a stream is capturing")     \
  X(cudaErrorStreamCaptureInvalidated, 901, "an earlier error invalidated the capture")      \
  X(cudaErrorStreamCaptureImplicit, 906, "the legacy stream would depend on a capture")      \
  X(cudaErrorCapturedEvent, 907, "not permitted on an event last recorded during a capture") \
  X(cudaErrorStreamCaptureWrongThread, 908, "the capture was begun by another thread")

enum cudaError {
#define PULLBACK_ENUMERATOR(name, number, description) name = (number),
  PULLBACK_CUDA_STATUSES(PULLBACK_ENUMERATOR)
#undef PULLBACK_ENUMERATOR
};
using cudaError_t = cudaError;

enum cudaMemcpyKind {
  cudaMemcpyHostToHost,
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice,
  cudaMemcpyDefault
};
enum cudaStreamCaptureMode {
  cudaStreamCaptureModeGlobal,
  cudaStreamCaptureModeThreadLocal,
  cudaStreamCaptureModeRelaxed
};
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize = 8 };
inline constexpr unsigned cudaStreamDefault = 0, cudaStreamNonBlocking = 1;

using cudaStream_t = struct CUstream_st*;
using cudaEvent_t = struct CUevent_st*;
using cudaGraph_t = struct CUgraph_st*;
using cudaGraphExec_t = struct CUgraphExec_st*;

struct cudaDeviceProp {
  char name[256];
  std::size_t totalGlobalMem;
  int major, minor, multiProcessorCount;
  std::size_t sharedMemPerBlockOptin;
};

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  std::size_t dynamicSmemBytes;
  cudaStream_t stream;
  struct cudaLaunchAttribute_st* attrs;
  unsigned numAttrs;
};

extern "C" {
cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaGetDevice(int* device);
cudaError_t cudaDriverGetVersion(int* version);
cudaError_t cudaRuntimeGetVersion(int* version);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device);
cudaError_t cudaGetLastError();
const char* cudaGetErrorName(cudaError_t status);
const char* cudaGetErrorString(cudaError_t status);

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total);
cudaError_t cudaMalloc(void** pointer, std::size_t bytes);
cudaError_t cudaFree(void* pointer);
cudaError_t cudaMallocHost(void** pointer, std::size_t bytes);
cudaError_t cudaFreeHost(void* pointer);
cudaError_t cudaMemcpy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind);
cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream = nullptr);
cudaError_t cudaMemsetAsync(void* to, int value, std::size_t bytes, cudaStream_t stream = nullptr);

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaDeviceSynchronize();

cudaError_t cudaEventCreate(cudaEvent_t* event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream = nullptr);
cudaError_t cudaEventSynchronize(cudaEvent_t event);
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end);
cudaError_t cudaEventDestroy(cudaEvent_t event);

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph);
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long flags = 0);
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable);
}

template <class T>
cudaError_t cudaMalloc(T** pointer, std::size_t bytes) {
  return cudaMalloc(reinterpret_cast<void**>(pointer), bytes);
}
template <class T>
cudaError_t cudaMallocHost(T** pointer, std::size_t bytes) {
  return cudaMallocHost(reinterpret_cast<void**>(pointer), bytes);
}

namespace pullback::emulator {

/// A kernel with copies of its arguments.
struct BoundKernel {
  const void* address = nullptr;
  std::shared_ptr<const void> closure;
  void (*run_thread)(const void* closure) = nullptr;
  std::size_t parameter_bytes = 0;
  std::vector<const void*> words;  ///< Whatever in the arguments could be a pointer.

  template <class T>
  void add_parameter([[maybe_unused]] T argument) {
    static_assert(std::is_trivially_copyable_v<T>, "kernel arguments are copied as bytes");
    constexpr std::size_t kBytes = sizeof(T);  // NOLINT(bugprone-sizeof-expression): T may be a pointer.
    parameter_bytes = (parameter_bytes + alignof(T) - 1) / alignof(T) * alignof(T) + kBytes;
    if constexpr (alignof(T) >= alignof(void*) && !std::is_arithmetic_v<T>) {
#if __has_builtin(__builtin_clear_padding)
      __builtin_clear_padding(&argument);  // It may hold the remains of a host pointer.
#endif
      const std::size_t first = words.size();
      words.resize(first + kBytes / sizeof(std::uintptr_t));
      std::memcpy(&words[first], &argument, kBytes);  // NOLINT(bugprone-bitwise-pointer-cast)
    }
  }
};

cudaError_t launch_bound(const cudaLaunchConfig_t* config, BoundKernel kernel);
cudaError_t allow_shared_memory(const void* kernel, int bytes);

}  // namespace pullback::emulator

template <class... Params>
cudaError_t cudaFuncSetAttribute(void (*kernel)(Params...), cudaFuncAttribute, int value) {
  return pullback::emulator::allow_shared_memory(reinterpret_cast<const void*>(kernel), value);
}

template <class... Params, class... Args>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Params...), Args&&... args) {
  return [&](Params... converted) {
    const auto call = [=] { kernel(converted...); };
    using Call = decltype(call);
    pullback::emulator::BoundKernel bound;
    bound.address = reinterpret_cast<const void*>(kernel);
    bound.closure = std::make_shared<Call>(call);
    bound.run_thread = [](const void* closure) { (*static_cast<Call*>(closure))(); };
    (bound.add_parameter(converted), ...);
    return launch_bound(config, std::move(bound));
  }(std::forward<Args>(args)...);
}
