#pragma once

#include <functional>

#include <pullback/engine/tensor.h>

// The natural-gradient step of TRPO (Schulman et al., 2015), on flat vectors of float32 or float64.
namespace pullback {

struct TrustRegionOptions {
  double max_kl = 0.01;
  double damping = 0.01;  ///< Added to the curvature's diagonal
  int64_t cg_iterations = 10;
  double cg_tolerance = 1e-10;  ///< Conjugate gradient stops once the squared residual is below this.
  int64_t backtracks = 10;      ///< The most steps that the line search tries
  double shrink = 0.5;          ///< Each is this share of the one before.
  double kl_slack = 1;          ///< A step may reach this multiple of `max_kl`.
  /// Reproduces two faults of TeachMyAgent's step: its second search direction is not conjugate to its first,
  /// and it accepts a step that passes either test.
  bool reference = false;
};

/// A symmetric, positive semi-definite matrix, known by its product with a vector.
using Curvature = std::function<Tensor(const Tensor& vector)>;

/// An approximate solution, and how many iterations led to it.
struct ConjugateGradient {
  Tensor solution{};
  int64_t iterations = 0;
};
/// Solves (curvature + damping I) x = b approximately, from x = 0.
ConjugateGradient conjugate_gradient(const Curvature& curvature, const Tensor& b,
                                     const TrustRegionOptions& options);

/// The step that was chosen, and how the search for it went.
struct TrustRegionStep {
  /// What a step would bring: the objective, and the KL divergence from where the step began.
  struct Trial {
    double objective, kl;
  };

  enum class Outcome : std::uint8_t {
    accepted,   ///< The last of the trials passed.
    flat,       ///< The gradient is 0.
    rejected,   ///< No trial passed.
    non_finite  ///< The objective, the gradient or the full step is infinite or NaN.
  };

  Outcome outcome;
  Tensor step;  ///< What to add to the parameters: zeros unless it was accepted
  ConjugateGradient direction{};
  std::vector<Trial> trials{};

  bool accepted() const { return outcome == Outcome::accepted; }
};

/// Raises an objective, given its present value and gradient, as far as `max_kl` allows. `curvature` is the
/// KL's Hessian. Of the ever shorter steps given to `attempt`, the first to keep the KL within its bound
/// without lowering the objective is accepted.
TrustRegionStep trust_region_step(double objective, const Tensor& gradient, const Curvature& curvature,
                                  const std::function<TrustRegionStep::Trial(const Tensor& step)>& attempt,
                                  const TrustRegionOptions& options);

}  // namespace pullback
