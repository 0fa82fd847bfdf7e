// A job is a kernel written as plain data, so that it can run either by itself or in a wave (see wave.cu).
// It has a type `Shared` for its shared memory, `kResident` for how many of its blocks should fit on a
// multiprocessor, `blocks()`, and a call operator that does one block.
#pragma once

#include <pullback/kernels/cuda/launch.cuh>

namespace pullback::cuda {

struct NothingShared {};

template <class Job>
__global__ void __launch_bounds__(kThreads, Job::kResident) run_alone(const __grid_constant__ Job job) {
  __shared__ typename Job::Shared shared;
  job(blockIdx.x, shared);
}

template <class Job>
void queue_job(const Job& job, cudaStream_t stream) {
  launch(run_alone<Job>, job.blocks(), stream, job);
}

template <class Job>
Grid grid_of(const Job& job) {
  return {[job](cudaStream_t stream) { queue_job(job, stream); }, job, job.blocks()};
}

__device__ inline int thread_in_block() { return static_cast<int>(threadIdx.x); }

/// A thread that has one element to wait for leaves memory idle, so the simple jobs give it several.
constexpr int kPerThread = 4, kPerBlock = kPerThread * kThreads;

__device__ inline int64_t element_number(unsigned block, int turn) {
  return int64_t{block} * kPerBlock + turn * kThreads + thread_in_block();
}

__device__ inline bool forbids(const Fault& guard) {
  if (guard.failures == nullptr) return false;
  const Failures failures = *guard.failures;
  return failures.earlier != 0 || failures.this_run >= guard.mark;
}

/// Whether 16 bytes can move in one instruction.
__device__ inline bool is_aligned(const void* address) {
  return reinterpret_cast<uintptr_t>(address) % 16 == 0;
}

/// A wave reads its pointers from memory, where the compiler cannot see that they are not to shared memory.
template <class T>
__device__ T* global(T* pointer) {
#ifdef __CUDA_ARCH__
  __builtin_assume(__isGlobal(pointer));
#endif
  return pointer;
}

}  // namespace pullback::cuda
