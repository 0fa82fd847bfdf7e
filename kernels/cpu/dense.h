#pragma once

#include <span>

#include <pullback/kernels/kernel.h>

namespace pullback::kernels::cpu {

/// out = finish(in weight + bias), where the bias may be null. A row's result does not depend on the other
/// rows.
struct Dense {
  const float *in, *weight, *bias;
  float* out;
  int64_t rows, inputs, outputs;
  Gemm::Finish finish;
};

/// All that a trained policy needs. It is not in `KernelSet`, which is forty times its size.
struct DenseKernel {
  const char* name;
  void (*run)(const Dense&);
  void (*tanh)(float* values, int64_t count);  ///< These two work in place.
  void (*exp)(float* values, int64_t count);
};

/// Those that this processor can run, the fastest last.
std::span<const DenseKernel* const> supported_dense_kernels();

}  // namespace pullback::kernels::cpu
