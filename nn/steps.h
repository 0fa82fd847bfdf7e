#pragma once

#include <pullback/engine/ops.h>
#include <pullback/nn/optimizers.h>

// Optimiser steps as pure functions, so that `grad` can see through them.
namespace pullback {

/// The sum of the squares of all the elements.
Tensor squared_norm(const Tensors& parts);

/// Scales gradients down to a joint norm. Its derivatives are finite where they are all 0.
Tensors clip_norm(const Tensors& gradients, double max_norm);

/// weights - lr * gradients, for exactly the same names and shapes. Weights that are one tensor under several
/// names stay one tensor.
Tensors descend(const Tensors& weights, const Tensors& gradients, const Operand& lr);

struct AdamMoments {
  Tensor mean, square;
};
struct AdamStep {
  Tensor movement;  ///< What to subtract from the weight
  AdamMoments moments;
};
/// One step of Adam. `lr` and `step`, which counts from 1, are float64. Of the options, it reads the betas
/// and epsilon.
AdamStep adam_step(const Tensor& gradient, const AdamMoments& moments, const Tensor& lr, const Tensor& step,
                   const AdamOptions& options);

}  // namespace pullback
