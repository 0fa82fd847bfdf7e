#include <pullback/kernels/cuda/launch.cuh>
#include <pullback/kernels/philox.h>

namespace pullback::cuda {
namespace {

template <class T>
__global__ void draw_uniform(const uint64_t* state, T* out, int64_t count) {
  const int64_t block = thread_number(), first = block * kernels::kPerBlock<T>;
  if (first >= count) return;
  const kernels::RandomBlock bits = kernels::philox(state[0], state[1], block);
#pragma unroll
  for (int lane = 0; lane < kernels::kPerBlock<T>; ++lane) {
    if (first + lane < count) out[first + lane] = kernels::uniform_value<T>(bits, lane);
  }
}

__global__ void draw_permutation(const uint64_t* state, uint32_t* out, int64_t count) {
  const int64_t i = thread_number();
  if (i >= count) return;
  const kernels::Permutation order(state[0], state[1], static_cast<uint32_t>(count));
  out[i] = order.settle(order.scramble(static_cast<uint32_t>(i)));
}

template <class T>
Routine drawing(void (*kernel)(const uint64_t*, T*, int64_t), int64_t count, int64_t per_thread) {
  return {[=](const Call& call) -> std::vector<Grid> {
    return {each(kernel, ceil_div(count, per_thread), call.at<uint64_t>(0), call.at<T>(1), count)};
  }};
}

template <class T>
Routine drawing_uniform(int64_t count) {
  return drawing(draw_uniform<T>, count, kernels::kPerBlock<T>);
}

}  // namespace

Routine prepare(const kernels::Random& kernel) {
  if (kernel.kind == kernels::Random::Kind::permutation) return drawing(draw_permutation, kernel.count, 1);
  if (kernel.dtype == DType::int64) return drawing_uniform<int64_t>(kernel.count);
  return with_float(kernel.dtype, [&](auto zero) { return drawing_uniform<decltype(zero)>(kernel.count); });
}

}  // namespace pullback::cuda
