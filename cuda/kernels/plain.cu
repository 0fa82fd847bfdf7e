// The kernels that are one plain loop each.
#include <cmath>
#include <numeric>

#include <pullback/cuda/kernels/launch.cuh>

namespace pullback::cuda {
namespace {

template <class Word>
__global__ void copy_rows(const Word* in, Word* out, int64_t count, int64_t width, int64_t out_pitch) {
  const int64_t at = thread_number();
  if (at < count) out[at / width * out_pitch + at % width] = in[at];
}

/// One thread for each column, which in a rollout is an environment.
template <class T>
__global__ void scan_columns(const T* __restrict__ x, const T* __restrict__ decay, T* __restrict__ y,
                             int64_t length, int64_t width, bool reverse) {
  const int64_t column = thread_number();
  if (column >= width) return;
  T carried = 0;
#pragma unroll 4
  for (int64_t done = 0; done < length; ++done) {
    const int64_t at = (reverse ? length - 1 - done : done) * width + column;
    y[at] = carried = done == 0 ? x[at] : x[at] + decay[at] * carried;
  }
}

template <class T>
__global__ void find_non_finite(const T* x, int64_t count, Fault fault) {
  if (thread_number() < count && !std::isfinite(x[thread_number()])) report(fault);
}

}  // namespace

Routine prepare(const kernels::Concatenate& kernel) {
  int64_t pitch = 0, divisor = 8;
  for (const int64_t bytes : kernel.row_bytes) {
    pitch += bytes;
    divisor = std::gcd(divisor, bytes);
  }
  // Its inputs are whole buffers, so they are aligned for any word.
  return with_word(divisor, [&](auto word) -> Routine {
    using Word = decltype(word);
    return {[=](const Call& call) {
      constexpr auto kSize = static_cast<int64_t>(sizeof(Word));
      Word* out = call.at<Word>(kernel.row_bytes.size());
      for (size_t part = 0; part < kernel.row_bytes.size(); ++part) {
        const int64_t width = kernel.row_bytes[part] / kSize, count = kernel.rows * width;
        launch_each(copy_rows<Word>, count, call.stream, call.at<Word>(part), out, count, width,
                    pitch / kSize);
        out += width;
      }
    }};
  });
}

Routine prepare(const kernels::Scan& kernel) {
  return with_float(kernel.dtype, [&](auto zero) -> Routine {
    using T = decltype(zero);
    return {[=](const Call& call) {
      launch_each(scan_columns<T>, kernel.width, call.stream, call.at<T>(0), call.at<T>(1), call.at<T>(2),
                  kernel.length, kernel.width, kernel.reverse);
    }};
  });
}

Routine prepare(const kernels::CheckFinite& kernel) {
  return with_float(kernel.dtype, [&](auto zero) -> Routine {
    using T = decltype(zero);
    const auto queue = [=](const Call& call) {
      launch_each(find_non_finite<T>, kernel.count, call.stream, call.at<T>(0), kernel.count, call.fault);
    };
    return {queue, 0, /*can_fail=*/true};
  });
}

Routine prepare(const kernels::External& kernel) {
  return {[=](const Call& call) { kernel.launcher(call.arguments, kernel.parameters, call.stream); }};
}

}  // namespace pullback::cuda
