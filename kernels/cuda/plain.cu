// The kernels that are one plain loop each.
#include <pullback/kernels/cuda/check.cuh>
#include <pullback/kernels/triangular.h>

namespace pullback::cuda {
namespace {

/// One thread for each column, which in a rollout is an environment.
template <class T>
__global__ void scan_columns(const T* x, const T* decay, T* y, int64_t length, int64_t width, bool reverse) {
  const int64_t column = thread_number();
  if (column >= width) return;
  constexpr int kAtOnce = 8;  // Asked for together, since each would otherwise wait for the one before
  const auto at = [&](int64_t done) { return (reverse ? length - 1 - done : done) * width + column; };
  T carried = 0;
  for (int64_t first = 0; first < length; first += kAtOnce) {
    T values[kAtOnce], decays[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      values[i] = x[at(smaller(first + i, length - 1))];
      decays[i] = decay[at(smaller(first + i, length - 1))];
    }
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      carried = first + i == 0 ? values[i] : values[i] + decays[i] * carried;
      if (first + i < length) y[at(first + i)] = carried;
    }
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

/// `grid_for` is given a zero of the type, and the call.
template <class F>
Routine one_grid(DType dtype, F grid_for) {
  return {[=](const Call& call) -> std::vector<Grid> {
    return {with_float(dtype, [&](auto zero) { return grid_for(zero, call); })};
  }};
}

}  // namespace

Routine prepare(const kernels::Scan& kernel) {
  return one_grid(kernel.dtype, [=]<class T>(T, const Call& call) {
    return each(scan_columns<T>, kernel.width, call.at<T>(0), call.at<T>(1), call.at<T>(2), kernel.length,
                kernel.width, kernel.reverse);
  });
}

Routine prepare(const kernels::Cholesky& kernel) {
  return one_grid(kernel.dtype, [=]<class T>(T, const Call& call) {
    return each(factor_matrices<T>, kernel.jobs(), kernel, call.at<T>(0), call.at<T>(1));
  });
}

Routine prepare(const kernels::SolveTriangular& kernel) {
  return one_grid(kernel.dtype, [=]<class T>(T, const Call& call) {
    return each(solve_columns<T>, kernel.jobs(), kernel, call.at<T>(0), call.at<T>(1), call.at<T>(2));
  });
}

Routine prepare(const kernels::CheckFinite& kernel) {
  const auto check = [=](const void* values, Fault fault) {
    return with_float(kernel.dtype, [&]<class T>(T) {
      return grid_of(CheckJob<IsFinite<T>>{{static_cast<const T*>(values)}, kernel.count, fault});
    });
  };
  return {.grids = [](const Call&) { return std::vector<Grid>(); }, .check = Routine::Check{0, check}};
}

Grid begin_run(Failures* failures) { return grid_of(BeginRunJob{failures}); }

Routine prepare(const kernels::External& kernel) {
  return {[=](const Call& call) -> std::vector<Grid> {
    return {{[=](cudaStream_t stream) { kernel.launcher(call.arguments, kernel.parameters, stream); }}};
  }};
}

}  // namespace pullback::cuda
