#pragma once

#include <optional>

#include <pullback/engine/cuda/allocator.h>
#include <pullback/engine/cuda/cublas.h>

namespace pullback::cuda {

/// The process's hold on its GPU: one stream, its memory, and cuBLAS.
class Context {
 public:
  /// Throws `InputError`, saying what is missing, if there is no driver or no usable GPU.
  /// It takes the visible GPU whose number is `turn`, counting round again if there are fewer.
  explicit Context(int turn);

  bool is_for(int turn) const;
  /// Makes its GPU the calling thread's, which CUDA needs before it launches or allocates.
  void enter() const;

  const std::string& description() const { return description_; }
  cudaStream_t stream() const {
    enter();
    return stream_;
  }
  CachingAllocator& memory() { return memory_; }

  /// Hold this while queuing routines, which share cuBLAS's handle.
  std::unique_lock<std::mutex> lock() { return std::unique_lock(mutex_); }

  Routine prepare(const kernels::Kernel& kernel);
  bool fuses() const { return fuses_; }
  int most_shared_bytes() const { return most_shared_bytes_; }
  /// Records what `queue` puts on the stream that it is given, without running it. It returns null if other
  /// threads keep spoiling the capture.
  cudaGraphExec_t capture(const std::function<void(cudaStream_t)>& queue);

  void copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) const;
  void wait() const;

  void fill_fault(Failures* failures, bool failed) const;
  /// Waits for the stream. If a launch has failed, clears the fault and returns that launch's number.
  std::optional<size_t> take_fault(Failures* failures) const;

 private:
  int gpu_;
  std::string description_;
  enum class Products : std::uint8_t { by_width, cublas, own } products_;
  bool fuses_;
  int most_shared_bytes_;
  cudaStream_t stream_, capture_stream_;
  CachingAllocator memory_;
  std::mutex mutex_;
  std::optional<Cublas> cublas_;
};

}  // namespace pullback::cuda
