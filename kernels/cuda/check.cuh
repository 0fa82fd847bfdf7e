// The only jobs that can fail, and the one that remembers it.
#pragma once

#include <cmath>

#include <pullback/kernels/cuda/move.cuh>

namespace pullback::cuda {

template <class Test>
struct CheckJob {
  static constexpr int kResident = 4;
  using Shared = NothingShared;

  Test passes;
  int64_t count;
  Fault fault;

  int64_t blocks() const { return ceil_div(count, kPerBlock); }

  __device__ void operator()(unsigned block, Shared&) const {
    bool all_pass = true;
#pragma unroll
    for (int turn = 0; turn < kPerThread; ++turn)
      all_pass &= passes(smaller(element_number(block, turn), count - 1));
    if (!all_pass) atomicMax(&fault.failures->this_run, fault.mark);
  }
};

struct BeginRunJob {
  static constexpr int kResident = 4;
  using Shared = NothingShared;

  Failures* failures;

  static int64_t blocks() { return 1; }

  __device__ void operator()(unsigned, Shared&) const {
    if (threadIdx.x == 0 && failures->earlier == 0) failures->earlier = failures->this_run;
  }
};

template <class T>
struct IsFinite {
  const T* values;
  __device__ bool operator()(int64_t at) const { return std::isfinite(values[at]); }
};

struct IsInRange {
  Indices indices;
  __device__ bool operator()(int64_t at) const { return indices[at] < indices.length; }
};

}  // namespace pullback::cuda
