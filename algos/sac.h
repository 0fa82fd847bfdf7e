#pragma once

#include <pullback/algos/off_policy.h>
#include <pullback/nn/distributions.h>

namespace pullback {

/// docs/options.md explains each of these.
struct SacOptions {
  std::vector<int64_t> hidden{256, 256}, critic_hidden{};
  Activation activation = Activation::relu;
  bool layer_norm = false;
  Precision precision = Precision::float32;
  NetworkFactory network{};  ///< Your own, in the place of those MLPs
  int64_t memory = 0;
  bool convolve = true;

  int64_t replay = 1'000'000, warmup = 5000, batch = 256;
  double updates_per_step = 1;
  Schedule actor_lr = 3e-4, critic_lr = 3e-4;
  double gamma = 0.99, reward_clip = 0, tau = 0.005;
  int64_t critics = 2, actor_delay = 1;
  double initial_temperature = 1, target_entropy = -1;
  bool normalize_observations = true;

  uint64_t seed = 0;
  Device device{};

  std::vector<Option> declare();
};

/// Soft actor-critic, which tunes its own temperature (Haarnoja et al., 2018). The actor gives a Gaussian's
/// means and then its log deviations, and an action is the tanh of a draw. One more weight is
/// "log_temperature".
class Sac final : public OffPolicy {
 public:
  explicit Sac(const BatchSpec& spec, const SacOptions& options = {});

  Tensor values(const Tensor& observations) const override;
  Tensor sample_step(const Tensor& observations, std::span<float> states,
                     Generator& generator) const override;
  Variables state() const override;
  Policy policy() const override;

  /// These are pure functions. `noise` is standard normal, with the shape of the actions.
  ///
  /// What the critics learn towards, from the present actor and the target critics. The batch has been
  /// through the encoder.
  Tensor target_values(const Tensors& weights, const Tensors& targets, const Transitions& batch,
                       const Tensor& noise) const;
  /// "actor_loss" and "temperature_loss", and the diagnostics "entropy" and "temperature". `drawn` has the
  /// "noise".
  Tensors actor_terms(const Tensors& weights, const Tensor& features, const Tensors& drawn) const override;

 private:
  Gaussian::Squashed choose(const Tensors& weights, const Tensor& features, const Tensor& noise) const;
  Shape actions_for(const Tensor& features) const {
    return features.shape().with(-1, design_.spec.action.size());
  }

  Tensor explore(const Tensor& features, const Tensor& is_warm) override;
  Tensor draw_target_values(const Transitions& batch) override;
  Tensors draw_for_actor(int64_t rows) override;

  double target_entropy_;
  Generator exploration_;
};

}  // namespace pullback
