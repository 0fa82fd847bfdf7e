#pragma once

#include <span>

#include <pullback/kernels/kernel.h>

namespace pullback::kernels::cpu {

/// out = finish(in weight + bias), with no slope. A row's result does not depend on the other rows.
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
};

/// Those that this processor can run, the fastest last.
std::span<const DenseKernel* const> supported_dense_kernels();

}  // namespace pullback::kernels::cpu
