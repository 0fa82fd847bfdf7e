#pragma once

#include <map>
#include <mutex>
#include <vector>

#include <cuda_runtime.h>

namespace pullback::cuda {

/// Keeps freed blocks for reuse, because cudaMalloc and cudaFree stall the device. A block can be handed out
/// again while kernels that use it are still queued: all work is on one stream, so theirs comes first.
class CachingAllocator {
 public:
  /// Without `caches`, each block is its own allocation of the exact size, where memory checkers can see
  /// overruns.
  CachingAllocator(cudaStream_t stream, bool caches) : stream_(stream), caches_(caches) {}

  /// Throws, with the size asked for, if the device has no room even after the cache is emptied.
  void* allocate(size_t bytes);
  void release(void* memory, size_t bytes) noexcept;

 private:
  struct SizeClass {
    std::vector<void*> idle;
    size_t blocks = 0;
  };

  size_t size_class(size_t bytes) const;
  void empty_cache();

  cudaStream_t stream_;
  bool caches_;
  std::mutex mutex_;
  std::map<size_t, SizeClass> classes_;
};

}  // namespace pullback::cuda
