#pragma once

#include <optional>

#include <pullback/engine/compile.h>
#include <pullback/nn/full_gaussian.h>
#include <pullback/nn/trust_region.h>

// The mathematics of self-paced deep reinforcement learning (Klink et al., 2020): a Gaussian over tasks moves
// towards those that the student does well on, and towards a target. Its weights are a `FullGaussian`'s.
namespace pullback {

/// Everything that one update holds constant.
struct SpdlBatch {
  Tensor tasks;      ///< [episodes, task size]
  Tensor log_probs;  ///< Of each task, under the distribution that it counts as drawn from
  Tensor values;     ///< Of each episode's first state
  Tensor target;     ///< The target's weights
  Tensor alpha;      ///< The price of the KL divergence to the target

  auto members() { return std::tie(tasks, log_probs, values, target, alpha); }
};

/// A pure function of the weights and the batch. It gives the "objective" that an update maximises, its terms
/// "expected_value" and "target_kl", and the diagnostic "effective_task_share" of episodes.
Tensors spdl_objective(const Tensor& weights, const SpdlBatch& batch);
/// The price of the KL divergence to the target, from the update's number (the first is 1), the student's
/// performance, and that divergence.
using AlphaFunction = std::function<double(int64_t update, double performance, double target_kl)>;

/// From update `offset` on, makes the penalty this share of the performance.
struct PercentageAlpha {
  int64_t offset = 10;
  double percentage = 0.25;

  double operator()(int64_t update, double performance, double target_kl) const;
};

namespace detail {

/// What the trust region bounds.
inline Tensor spdl_step_kl(const Tensor& weights, const Tensor& old_weights) {
  return kl_divergence(FullGaussian(old_weights), FullGaussian(weights));
}

/// Keeps a distribution broad until it is near its target.
struct SpreadFloor {
  Tensor log_diagonal;
  double kl_threshold;
};

/// Takes one trust-region step at a time.
class SpdlOptimizer {
 public:
  SpdlOptimizer(const TrustRegionOptions& region, std::optional<SpreadFloor> floor);

  struct Result {
    Tensor weights, gradient;
    TrustRegionStep search;
  };
  Result step(const Tensor& weights, const SpdlBatch& batch);

  /// The weights, lifted to the floor if that applies to them.
  Tensor floored(const Tensor& weights, const Tensor& target) const;

 private:
  TrustRegionOptions region_;
  std::optional<SpreadFloor> floor_;
  Compiled<Tensor(Tensor, Tensor)> curvature_;
};

}  // namespace detail

}  // namespace pullback
