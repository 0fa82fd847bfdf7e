#pragma once

#include <pullback/engine/rng.h>
#include <pullback/engine/tensor.h>

namespace pullback {

/// One Gaussian with a full covariance L Lᵀ, as a function of a flat vector of weights: the mean, the
/// logarithms of L's diagonal, and then what lies below that, row by row. Any finite weights are valid.
class FullGaussian {
 public:
  explicit FullGaussian(Tensor weights);
  /// Throws `InputError` unless the covariance is symmetric and positive definite.
  static FullGaussian from_moments(const Tensor& mean, const Tensor& covariance);

  int64_t size() const { return size_; }
  const Tensor& weights() const { return weights_; }
  const Tensor& mean() const { return mean_; }
  /// Each element of L's diagonal is one coordinate's deviation, given the coordinates before it.
  const Tensor& log_diagonal() const { return log_diagonal_; }
  Tensor covariance() const;
  FullGaussian with_log_diagonal(const Tensor& log_diagonal) const;

  /// Takes [points, size].
  Tensor log_prob(const Tensor& points) const;

  struct Sample {
    std::vector<double> point;
    double log_prob;
  };
  /// One sample, cheaply. The weights must be float64 and on the CPU.
  Sample sample(Rng& rng) const;

  friend Tensor kl_divergence(const FullGaussian& p, const FullGaussian& q);

 private:
  Tensor below_diagonal() const;

  Tensor weights_;
  int64_t size_;
  Tensor mean_, log_diagonal_, lower_;
};

Tensor kl_divergence(const FullGaussian& p, const FullGaussian& q);

}  // namespace pullback
