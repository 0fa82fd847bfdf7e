#pragma once

#include <functional>

#include <pullback/algos/maml/options.h>
#include <pullback/engine/ops.h>
#include <pullback/nn/distributions.h>

namespace pullback {

/// A policy as a function of its weights.
using StochasticPolicy =
    std::function<std::unique_ptr<Distribution>(const Tensors& weights, const Tensor& observations)>;

/// Whole episodes of one task, played by one policy and padded to one length. All of it is constant.
struct Trajectories {
  Tensor observations, actions;  ///< A row for each step of each episode, in the order of time
  Tensor log_probs, advantages;  ///< [steps, episodes]
  Tensor step_weights;           ///< [steps, episodes]: each step's weight in a mean, which is 0 for padding
  Tensor excess_return;  ///< How far the return passed a baseline, on the scale of such a mean of advantages
  Tensors player{};      ///< The weights that played

  auto members() {
    return std::tie(observations, actions, log_probs, advantages, step_weights, excess_return, player);
  }
};

/// MAML's losses (Finn et al., 2017), as pure functions of weights and episodes of any float type.
class MamlObjective {
 public:
  MamlObjective(StochasticPolicy policy, MamlOptions options)
      : policy_(std::move(policy)), options_(std::move(options)) {}

  /// Every estimator gives it the same gradient, the policy gradient. They differ in its second derivative.
  Tensor inner_loss(const Tensors& weights, const Trajectories& batch) const;

  struct InnerStep {
    Tensors weights;
    Tensor gradient_norm;  ///< Of the first epoch, before clipping

    auto members() { return std::tie(weights, gradient_norm); }
  };
  /// Descends the inner loss. The new weights stay differentiable, unless the estimator is first-order.
  InnerStep inner_step(const Tensors& weights, const Trajectories& batch, const Operand& lr) const;

  /// Adapts the weights on each batch but the last, and scores the result on that. It gives the "loss" that
  /// training minimises, its terms "policy_loss" and "entropy", and "kl", the adapted policy's divergence
  /// from the one that played. After inner steps, "drift" is the same for the policies before each.
  Tensors meta_loss(const Tensors& weights, const std::vector<Trajectories>& batches) const;

 private:
  /// Of the probabilities of the actions under these weights, and under those that played; 0 for padding.
  static Tensor log_ratio(const Distribution& distribution, const Trajectories& batch);
  Tensor divergence(const Distribution& distribution, const Trajectories& batch) const;

  StochasticPolicy policy_;
  MamlOptions options_;
};

}  // namespace pullback
