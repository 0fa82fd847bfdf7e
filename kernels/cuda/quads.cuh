// Values four at a time, which in float32 is one load.
#pragma once

#include <pullback/kernels/cuda/job.cuh>

namespace pullback::cuda {

template <class T>
struct alignas(16) Quad {
  T at[4];
};

/// One thread's quads, which lie `step` values apart in global memory. `valid(i)` says how many values of
/// quad `i` exist there, and never grows with `i`.
template <class T, int count>
struct Quads {
  Quad<T> quads[count];

  /// What does not exist reads as 0.
  template <class Valid>
  static __device__ Quads load(const T* from, int64_t step, Valid valid) {
    Quads all{};
    if (are_whole(from, step, valid)) {
#pragma unroll
      for (int i = 0; i < count; ++i)
        all.quads[i] = *reinterpret_cast<const Quad<T>*>(global(from + i * step));
    } else {
      all.change([&](T, int i, int lane) { return lane < valid(i) ? global(from + i * step)[lane] : T{}; });
    }
    return all;
  }

  template <class Valid>
  __device__ void store(T* to, int64_t step, Valid valid) const {
    if (are_whole(to, step, valid)) {
#pragma unroll
      for (int i = 0; i < count; ++i) *reinterpret_cast<Quad<T>*>(global(to + i * step)) = quads[i];
      return;
    }
#pragma unroll
    for (int i = 0; i < 4 * count; ++i) {
      if (i % 4 < valid(i / 4)) global(to + i / 4 * step)[i % 4] = quads[i / 4].at[i % 4];
    }
  }

  /// Replaces each value with `f(value, quad's number, lane)`.
  template <class F>
  __device__ void change(F f) {
#pragma unroll
    for (int i = 0; i < 4 * count; ++i) quads[i / 4].at[i % 4] = f(quads[i / 4].at[i % 4], i / 4, i % 4);
  }

  __device__ void operator+=(const Quads& other) {
    change([&](T value, int i, int lane) { return value + other.quads[i].at[lane]; });
  }

 private:
  template <class Valid>
  static __device__ bool are_whole(const T* first, int64_t step, Valid valid) {
    return valid(count - 1) >= 4 && is_aligned(first) && (count == 1 || step % 4 == 0);
  }
};

}  // namespace pullback::cuda
