// One stage of a reduction, without atomics.
#pragma once

#include <pullback/kernels/cuda/job.cuh>
#include <pullback/kernels/scalar_math.h>

namespace pullback::cuda {

constexpr int kRowsPerThread = 32;

/// Reduces each chunk of the axis. A thread takes up to `kRowsPerThread` rows of one column.
template <kernels::ElementOp op, class T>
struct ReduceJob {
  static constexpr int kResident = 4;
  using Shared = T[kThreads / kWarp][kWarp];

  const T* in;
  T* out;  ///< [outer, chunks, inner]
  kernels::AxisView view;
  int64_t chunks;
  int columns;  ///< How many of `inner` a block takes: a power of two, at most a warp
  bool resume;
  T identity;

  PULLBACK_SHARED bool is_short() const { return view.length <= kRowsPerThread; }

  int64_t blocks() const {
    return is_short() ? ceil_div(view.outer * view.inner, kThreads)
                      : view.outer * chunks * ceil_div(view.inner, columns);
  }

  __device__ void operator()(unsigned block, Shared& warp_totals) const {
    if (!is_short()) return reduce_chunk(block, warp_totals);
    const int64_t at = int64_t{block} * kThreads + thread_in_block();
    if (at >= view.outer * view.inner) return;
    const T* first = in + at / view.inner * view.length * view.inner + at % view.inner;
    out[at] = combine_rows(resume ? out[at] : identity, first, view.inner, static_cast<int>(view.length));
  }

 private:
  static __device__ T combine(T a, T b) {
    return static_cast<T>(kernels::Formula<op>::template apply<kernels::ScalarMath<T>>(a, b));
  }

  /// Asks for many values before it uses any.
  __device__ T combine_rows(T total, const T* next, int64_t pitch, int rows) const {
    constexpr int kAtOnce = sizeof(T) == 8 ? 8 : 16;
    const T nothing = identity;
#pragma unroll 1
    for (; rows > 0; rows -= kAtOnce) {
      T values[kAtOnce];
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i, next += pitch) values[i] = i < rows ? *global(next) : nothing;
#pragma unroll
      for (const T value : values) total = combine(total, value);
    }
    return total;
  }

  /// Threads combine their own rows, then warps, then the block.
  __device__ void reduce_chunk(unsigned block, Shared& warp_totals) const {
    const int thread = thread_in_block(), rows_at_once = kThreads / columns;
    const auto strips = static_cast<unsigned>(ceil_div(view.inner, columns));
    const unsigned piece = block / strips, chunk = piece % static_cast<unsigned>(chunks);
    const int64_t outer = piece / static_cast<unsigned>(chunks);
    const int64_t column = int64_t{block % strips} * columns + thread % columns;
    const int64_t first = int64_t{chunk} * rows_at_once * kRowsPerThread + thread / columns;
    const auto left = static_cast<int>(smaller(view.length - first, int64_t{kRowsPerThread} * rows_at_once));

    T total = combine_rows(identity, in + (outer * view.length + first) * view.inner + column,
                           rows_at_once * view.inner,
                           column < view.inner ? (left + rows_at_once - 1) / rows_at_once : 0);
    using Shuffled = std::conditional_t<sizeof(T) == 1, int, T>;
    for (int distance = kWarp / 2; distance >= columns; distance /= 2)
      total = combine(total,
                      static_cast<T>(__shfl_down_sync(0xFFFFFFFF, static_cast<Shuffled>(total), distance)));
    warp_totals[thread / kWarp][thread % kWarp] = total;
    __syncthreads();
    if (thread >= columns || column >= view.inner) return;
    for (int warp = 1; warp < kThreads / kWarp; ++warp) total = combine(total, warp_totals[warp][thread]);
    T& result = out[piece * view.inner + column];
    result = resume ? combine(result, total) : total;
  }
};

}  // namespace pullback::cuda
