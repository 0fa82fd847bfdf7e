// The kernels that are one plain loop each.
#include <cmath>
#include <numeric>

#include <pullback/cuda/kernels/launch.cuh>
#include <pullback/kernels/triangular.h>

namespace pullback::cuda {
namespace {

template <class Word>
__global__ void copy_rows(const Word* in, Word* out, int64_t count, int64_t width, int64_t out_pitch,
                          Fault fault) {
  const int64_t at = thread_number();
  if (at < count && !has_failed(fault)) out[at / width * out_pitch + at % width] = in[at];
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
__global__ void factor_matrices(kernels::Cholesky kernel, const T* a, T* lower) {
  if (thread_number() < kernel.jobs()) kernels::factor_matrix(kernel, thread_number(), a, lower);
}

template <class T>
__global__ void solve_columns(kernels::SolveTriangular kernel, const T* lower, const T* b, T* x) {
  if (thread_number() < kernel.jobs()) kernels::solve_column(kernel, thread_number(), lower, b, x);
}

template <class T>
__global__ void find_non_finite(const T* x, int64_t count, Fault fault) {
  if (thread_number() < count && !std::isfinite(x[thread_number()])) report(fault);
}

}  // namespace

void queue_copy(const void* in, void* out, int64_t rows, int64_t row_bytes, int64_t out_pitch,
                const Call& call) {
  // A GPU cannot read a word that is not aligned, so the word must divide the addresses too.
  with_word(reinterpret_cast<intptr_t>(in) | reinterpret_cast<intptr_t>(out) | row_bytes | out_pitch,
            [&](auto word) {
              using Word = decltype(word);
              const int64_t size = sizeof word, width = row_bytes / size;
              launch_each(copy_rows<Word>, rows * width, call.stream, static_cast<const Word*>(in),
                          static_cast<Word*>(out), rows * width, width, out_pitch / size, call.fault);
            });
}

Routine prepare(const kernels::Concatenate& kernel) {
  const int64_t pitch = std::accumulate(kernel.row_bytes.begin(), kernel.row_bytes.end(), int64_t{0});
  return {[=](const Call& call) {
    char* out = call.at<char>(kernel.row_bytes.size());
    for (size_t part = 0; part < kernel.row_bytes.size(); out += kernel.row_bytes[part++]) {
      queue_copy(call.arguments[part], out, kernel.rows, kernel.row_bytes[part], pitch, call);
    }
  }};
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

Routine prepare(const kernels::Cholesky& kernel) {
  return with_float(kernel.dtype, [&](auto zero) -> Routine {
    using T = decltype(zero);
    return {[=](const Call& call) {
      launch_each(factor_matrices<T>, kernel.jobs(), call.stream, kernel, call.at<T>(0), call.at<T>(1));
    }};
  });
}

Routine prepare(const kernels::SolveTriangular& kernel) {
  return with_float(kernel.dtype, [&](auto zero) -> Routine {
    using T = decltype(zero);
    return {[=](const Call& call) {
      launch_each(solve_columns<T>, kernel.jobs(), call.stream, kernel, call.at<T>(0), call.at<T>(1),
                  call.at<T>(2));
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
