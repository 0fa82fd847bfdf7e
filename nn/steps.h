#pragma once

#include <pullback/engine/named.h>
#include <pullback/engine/ops.h>

// Optimiser steps as pure functions, so that `grad` can see through them.
namespace pullback {

/// The sum of the squares of all the elements.
Tensor squared_norm(const Tensors& parts);

/// Scales gradients down to a joint norm. Its derivatives are finite where they are all 0. Each name counts,
/// so list a tied weight once.
Tensors clip_norm(const Tensors& gradients, double max_norm);

/// weights - lr * gradients, for exactly the same names and shapes. Weights that are one tensor under several
/// names stay one tensor.
Tensors descend(const Tensors& weights, const Tensors& gradients, const Operand& lr);

/// The running means of the gradient and of its square. They start as zeros.
struct AdamMoments {
  Tensor mean, square;
};
/// The part of `AdamOptions` that one step uses. To clip or to decay, do so around it.
struct AdamStepOptions {
  double beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8;
};
struct AdamStep {
  Tensor movement;  ///< What to subtract from the weight
  AdamMoments moments;
};
/// One step of Adam. `lr` and `step`, which counts from 1, are float64.
AdamStep adam_step(const Tensor& gradient, const AdamMoments& moments, const Tensor& lr, const Tensor& step,
                   const AdamStepOptions& options = {});

}  // namespace pullback
