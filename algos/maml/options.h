#pragma once

#include <pullback/algos/options.h>
#include <pullback/engine/ranks.h>
#include <pullback/nn/mlp.h>

namespace pullback {

/// How the meta-gradient sees an inner step. docs/maml.md compares them.
enum class Estimator : std::uint8_t { first_order, original, lvc, dice, emaml };

/// What an inner step minimises.
enum class InnerLoss : std::uint8_t { policy_gradient, ppo };

/// PPO's objective with Adam, or a trust region.
enum class OuterStep : std::uint8_t { promp, trpo };

/// docs/options.md explains each of these.
struct MamlOptions {
  std::vector<int64_t> hidden{64, 64};
  Activation activation = Activation::tanh;
  bool layer_norm = false;
  Precision precision = Precision::float32;
  NetworkFactory network{};  ///< Your own, in the place of those MLPs
  int64_t memory = 0;
  bool convolve = true;
  double initial_std = 1, min_std = 0;

  int64_t tasks = 20, episodes = 20;
  double held_out = 0.2;
  double gamma = 0.99, lambda = 1;
  bool linear_baseline = true, normalize_advantages = true, normalize_observations = false;

  Estimator estimator = Estimator::lvc;
  InnerLoss inner_loss = InnerLoss::policy_gradient;
  int64_t inner_steps = 1, inner_epochs = 1;
  double inner_lr = 0.1, inner_max_norm = 0, score_weight = 1;

  OuterStep outer = OuterStep::promp;
  int64_t epochs = 5;
  Schedule lr = 1e-3;
  double max_norm = 0, clip = 0.3, kl_weight = 5e-4, entropy_weight = 0;
  double max_kl = 0.01, cg_damping = 1e-5;
  int64_t cg_iterations = 10;

  int64_t test_episodes = 0;
  double later_lr_scale = 0.5;

  uint64_t seed = 0;
  Device device{};
  Ranks ranks{};  ///< They share each iteration's tasks. Adapting and testing are each rank's own.

  std::vector<Option> declare();
};

}  // namespace pullback
