#pragma once

#include <pullback/engine/tensor.h>

namespace pullback {

/// A least-squares fit to polynomials of the observations and of time (Duan et al., 2016). It learns nothing
/// from one batch to the next, so no task is scored by another's values.
class LinearFit {
 public:
  /// A longer observation is projected onto so many fixed, random directions. With a feature for each
  /// element, the fit would take cubic time, and explain away the advantages of any batch that is not far
  /// larger.
  static constexpr int64_t kMostInputs = 64;

  /// `observations` have a row for each target. The rest are [steps, episodes], and only `real` steps count.
  LinearFit(const Tensor& observations, const Tensor& targets, const Tensor& real);

  /// For the targets, and 0 at steps that are not real.
  Tensor values() const;
  /// For other rows of observations, at these steps of their episodes.
  Tensor operator()(const Tensor& observations, const Tensor& steps) const;

 private:
  Tensor features_of(const Tensor& observations, const Tensor& steps) const;

  Shape shape_;
  DType dtype_;
  Tensor features_, coefficients_;
};

}  // namespace pullback
