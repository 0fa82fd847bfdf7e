// Reductions without atomics. A long axis is cut into chunks, whose results are reduced again.
#include <limits>

#include <pullback/cuda/kernels/launch.cuh>
#include <pullback/kernels/scalar_math.h>

namespace pullback::cuda {
namespace {

using kernels::AxisView;
using kernels::ElementOp;
using kernels::Reduce;

constexpr int kRowsPerThread = 32;

template <class T>
struct Stage {
  const T* in;
  T* out;  ///< [outer, chunks, inner]
  AxisView view;
  int64_t chunks;
  int columns;  ///< How many of `inner` a block takes: a power of two, at most a warp
  bool resume;
  T identity;
};

template <ElementOp op, class T>
__device__ T combine(T a, T b) {
  return static_cast<T>(kernels::Formula<op>::template apply<kernels::ScalarMath<T>>(a, b));
}

/// For a short axis: one thread for each result.
template <ElementOp op, class T>
__global__ void reduce_short(const __grid_constant__ Stage<T> stage) {
  const AxisView& view = stage.view;
  const int64_t at = thread_number();
  if (at >= view.outer * view.inner) return;
  const T* in = stage.in + at / view.inner * view.length * view.inner + at % view.inner;
  T total = stage.resume ? stage.out[at] : stage.identity;
  for (int64_t row = 0; row < view.length; ++row) total = combine<op>(total, in[row * view.inner]);
  stage.out[at] = total;
}

/// One block for each chunk of each few columns. Threads sum their own rows, then warps, then the block.
template <ElementOp op, class T>
__global__ void __launch_bounds__(kThreads) reduce_chunks(const __grid_constant__ Stage<T> stage) {
  __shared__ T warp_totals[kThreads / kWarp][kWarp];
  const AxisView& view = stage.view;
  const int thread = static_cast<int>(threadIdx.x), rows_at_once = kThreads / stage.columns;
  const int64_t strips = ceil_div(view.inner, stage.columns), piece = blockIdx.x / strips;
  const int64_t column = blockIdx.x % strips * stage.columns + thread % stage.columns;
  const int64_t first = piece % stage.chunks * rows_at_once * kRowsPerThread + thread / stage.columns;
  const T* in = stage.in + piece / stage.chunks * view.length * view.inner;

  T total = stage.identity;
#pragma unroll 8
  for (int i = 0; i < kRowsPerThread; ++i) {
    const int64_t row = first + int64_t{i} * rows_at_once;
    if (row < view.length && column < view.inner) total = combine<op>(total, in[row * view.inner + column]);
  }
  using Shuffled = std::conditional_t<std::is_same_v<T, bool>, int, T>;
  for (int distance = kWarp / 2; distance >= stage.columns; distance /= 2) {
    total = combine<op>(total,
                        static_cast<T>(__shfl_down_sync(0xFFFFFFFF, static_cast<Shuffled>(total), distance)));
  }
  warp_totals[thread / kWarp][thread % kWarp] = total;
  __syncthreads();
  if (thread >= stage.columns || column >= view.inner) return;
  for (int warp = 1; warp < kThreads / kWarp; ++warp) total = combine<op>(total, warp_totals[warp][thread]);
  T& out = stage.out[piece * view.inner + column];
  out = stage.resume ? combine<op>(out, total) : total;
}

template <ElementOp op, class T>
Routine in_stages(const Reduce& kernel) {
  using Limits = std::numeric_limits<T>;
  const T lowest = Limits::has_infinity ? static_cast<T>(-Limits::infinity()) : Limits::lowest();
  int columns = 1;
  while (columns < kWarp && columns < kernel.view.inner) columns *= 2;

  std::vector<Stage<T>> stages;
  int64_t partials = 0;
  for (AxisView view = kernel.view;; view.length = stages.back().chunks) {
    Stage<T>& stage = stages.emplace_back();
    stage.view = view;
    stage.chunks = ceil_div(view.length, int64_t{kThreads} / columns * kRowsPerThread);
    stage.columns = columns;
    stage.identity = op == ElementOp::add ? T{} : lowest;
    if (stage.chunks <= 1) break;
    partials += view.outer * stage.chunks * view.inner;
  }
  stages.back().resume = kernel.resume;

  const auto queue = [stages](const Call& call) {
    const T* in = call.at<T>(0);
    auto* spare = static_cast<T*>(call.workspace);
    for (Stage<T> stage : stages) {
      const AxisView& view = stage.view;
      stage.in = in;
      in = stage.out = stage.chunks <= 1 ? call.at<T>(1) : spare;
      if (stage.chunks > 1) spare += view.outer * stage.chunks * view.inner;
      if (view.length <= kRowsPerThread) {
        launch_each(reduce_short<op, T>, view.outer * view.inner, call.stream, stage);
      } else {
        launch(reduce_chunks<op, T>, view.outer * stage.chunks * ceil_div(view.inner, stage.columns),
               call.stream, stage);
      }
    }
  };
  return {queue, partials * size_of(kernel.dtype)};
}

}  // namespace

Routine prepare(const Reduce& kernel) {
  return with_type(kernel.dtype, [&](auto zero) {
    using T = decltype(zero);
    return kernel.kind == Reduce::Kind::sum ? in_stages<ElementOp::add, T>(kernel)
                                            : in_stages<ElementOp::maximum, T>(kernel);
  });
}

}  // namespace pullback::cuda
