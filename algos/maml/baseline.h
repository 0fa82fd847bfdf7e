#pragma once

#include <pullback/engine/tensor.h>

namespace pullback {

/// Fits returns by least squares to polynomials of the observations and of time (Duan et al., 2016), and
/// gives the fitted values. It learns nothing from one batch to the next, so no task is judged by another's
/// values. Observations are [steps, episodes, size]. The rest are [steps, episodes], and only steps that are
/// `real` count.
Tensor linear_baseline(const Tensor& observations, const Tensor& returns, const Tensor& real);

}  // namespace pullback
