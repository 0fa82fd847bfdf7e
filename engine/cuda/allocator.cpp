#include <bit>

#include <pullback/engine/cuda/allocator.h>
#include <pullback/kernels/cuda/routine.h>
#include <pullback/kernels/error.h>

namespace pullback::cuda {

/// Rounds up by at most an eighth, so that similar sizes share blocks.
size_t CachingAllocator::size_class(size_t bytes) const {
  if (!caches_) return std::max<size_t>(bytes, 1);
  constexpr size_t kSmallest = 256;
  const size_t step = std::max(kSmallest, std::bit_floor(bytes) / 8);
  return std::max(kSmallest, (bytes + step - 1) / step * step);
}

void* CachingAllocator::allocate(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  const size_t rounded = size_class(bytes);
  if (!caches_) empty_cache();
  SizeClass& pool = classes_[rounded];
  void* memory = nullptr;
  if (!pool.idle.empty()) {
    memory = pool.idle.back();
    pool.idle.pop_back();
    return memory;
  }
  pool.idle.reserve(std::bit_ceil(pool.blocks + 1));  // So that release() cannot fail
  for (int attempt = 0; attempt < 2; ++attempt) {
    const cudaError_t status = cudaMalloc(&memory, rounded);
    if (status != cudaErrorMemoryAllocation) {
      check(status, "cudaMalloc");
      ++pool.blocks;
      return memory;
    }
    cudaGetLastError();  // Clears it, or the host program's next check would see it.
    empty_cache();
  }
  size_t available = 0, total = 0;
  check(cudaMemGetInfo(&available, &total), "cudaMemGetInfo");
  fail("out of memory on cuda, asking for ", bytes, " bytes; ", available, " of ", total, " are free");
}

void CachingAllocator::release(void* memory, size_t bytes) noexcept {
  const std::scoped_lock lock(mutex_);
  classes_.find(size_class(bytes))->second.idle.push_back(memory);
}

void CachingAllocator::empty_cache() {
  check(cudaStreamSynchronize(stream_), "cudaStreamSynchronize");
  for (auto& [size, pool] : classes_) {
    for (; !pool.idle.empty(); pool.idle.pop_back(), --pool.blocks)
      check(cudaFree(pool.idle.back()), "cudaFree");
  }
}

}  // namespace pullback::cuda
