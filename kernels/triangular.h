#pragma once

#include <cmath>

#include <pullback/kernels/kernel.h>

// The matrices here are a few rows each, so every device runs these same plain loops, one for each of a
// kernel's `jobs()`.
namespace pullback::kernels {

/// Factors one matrix of the batch, row by row.
template <class T>
PULLBACK_SHARED void factor_matrix(const Cholesky& kernel, int64_t job, const T* a, T* lower) {
  const int64_t n = kernel.n;
  a += job * n * n;
  lower += job * n * n;
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = 0; j <= i; ++j) {
      T rest = a[i * n + j] / 2 + a[j * n + i] / 2;
      for (int64_t k = 0; k < j; ++k) rest -= lower[i * n + k] * lower[j * n + k];
      if (j == i && !(rest > 0)) {
        for (int64_t at = 0; at < n * n; ++at) lower[at] = static_cast<T>(NAN);
        return;
      }
      lower[j * n + i] = 0;
      lower[i * n + j] = j == i ? std::sqrt(rest) : rest / lower[j * n + j];
    }
  }
}

/// Solves for one column of one matrix, by substitution: forwards, or backwards for the transpose.
template <class T>
PULLBACK_SHARED void solve_column(const SolveTriangular& kernel, int64_t job, const T* lower, const T* b,
                                  T* x) {
  const int64_t n = kernel.n, columns = kernel.columns, matrix = job / columns;
  const int64_t top = matrix * n * columns + job % columns;
  lower += matrix * n * n;
  for (int64_t done = 0; done < n; ++done) {
    const int64_t i = kernel.transposed ? n - 1 - done : done;
    const int64_t first_known = kernel.transposed ? i + 1 : 0;
    T rest = b[top + i * columns];
    for (int64_t k = first_known; k < first_known + done; ++k)
      rest -= lower[kernel.transposed ? k * n + i : i * n + k] * x[top + k * columns];
    x[top + i * columns] = rest / lower[i * n + i];
  }
}

}  // namespace pullback::kernels
