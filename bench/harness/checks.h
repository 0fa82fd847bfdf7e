#pragma once

#include <functional>

#include <pullback/nn/mlp.h>

// Each check throws unless the error is within its tolerance, so a NaN on either side fails.
namespace pullback::bench {

using Numbers = std::vector<double>;

/// The elements of a tensor of any type, read without running a kernel.
Numbers numbers(const Tensor& x);

struct Tolerance {
  double relative = 0, absolute = 0;
};

void require_close(const Numbers& actual, const Numbers& expected, Tolerance tolerance = {});

/// Compares the flattened gradient of a network's loss with central differences in float64, along random
/// directions.
void require_gradient(const Tensor& gradient, const std::function<Tensor(const Tensors&)>& loss,
                      const Tensors& weights, Activation activation);

}  // namespace pullback::bench
