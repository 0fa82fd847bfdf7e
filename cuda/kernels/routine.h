#pragma once

#include <functional>

#include <cuda_runtime.h>

#include <pullback/kernels/kernel.h>

namespace pullback::cuda {

/// Throws, naming the call and the cause, unless it succeeded.
void check(cudaError_t status, const char* call);

/// Where kernels report failure. The word is 0 until a launch fails, and then holds that launch's number
/// plus 1.
struct Fault {
  int* word;
  int launch;
};

struct Call {
  void* const* arguments;
  void* workspace;
  cudaStream_t stream;
  Fault fault;

  template <class T>
  T* at(size_t index) const {
    return static_cast<T*>(arguments[index]);
  }
};

/// A kernel with every choice made. Those depend on its shapes alone, never on the card, and all sums have a
/// fixed order, so results repeat exactly. Queuing neither allocates nor waits, so it can be captured.
struct Routine {
  std::function<void(const Call&)> queue;
  int64_t workspace_bytes = 0;
  bool can_fail = false;
};

Routine prepare(const kernels::Map& kernel);
Routine prepare(const kernels::Gemm& kernel);
Routine prepare(const kernels::Reduce& kernel);
Routine prepare(const kernels::Indexed& kernel);
Routine prepare(const kernels::Concatenate& kernel);
Routine prepare(const kernels::Scan& kernel);
Routine prepare(const kernels::Cholesky& kernel);
Routine prepare(const kernels::SolveTriangular& kernel);
Routine prepare(const kernels::Random& kernel);
Routine prepare(const kernels::CheckFinite& kernel);
Routine prepare(const kernels::External& kernel);

/// Queues a copy of dense rows to rows that start `out_pitch` bytes apart. Unlike a memcpy, it heeds the
/// fault.
void queue_copy(const void* in, void* out, int64_t rows, int64_t row_bytes, int64_t out_pitch,
                const Call& call);

/// Queues the epilogue alone, for sums that something else has left in c.
void finish_gemm(const kernels::Gemm& kernel, const Call& call);

}  // namespace pullback::cuda
