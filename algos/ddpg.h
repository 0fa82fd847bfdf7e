#pragma once

#include <pullback/algos/noise.h>
#include <pullback/algos/off_policy.h>

namespace pullback {

/// docs/options.md explains each of these.
struct DdpgOptions {
  std::vector<int64_t> hidden{64, 64}, critic_hidden{};
  Activation activation = Activation::relu;
  bool layer_norm = false;
  Precision precision = Precision::float32;
  NetworkFactory network{};  ///< Your own, in the place of those MLPs
  int64_t memory = 0;
  bool convolve = true;

  int64_t replay = 200'000, warmup = 1000, batch = 128;
  double updates_per_step = 1;
  Schedule actor_lr = 1e-3, critic_lr = 1e-3;
  double actor_max_norm = 0, critic_max_norm = 0, actor_weight_decay = 0, critic_weight_decay = 0;
  double actor_l2 = 0, critic_l2 = 0;
  double gamma = 0.99, reward_clip = 0, tau = 0.005;
  NoiseOptions noise{};

  int64_t critics = 1, actor_delay = 1;
  double target_noise = 0, target_noise_clip = 0.5;
  bool normalize_observations = true;

  uint64_t seed = 0;
  Device device{};

  std::vector<Option> declare();
};

/// The same options with TD3's three changes (Fujimoto et al., 2018).
inline DdpgOptions td3(DdpgOptions options = {}) {
  options.critics = 2;
  options.actor_delay = 2;
  options.target_noise = 0.2;
  return options;
}

/// Deep deterministic policy gradient (Lillicrap et al., 2016).
class Ddpg final : public OffPolicy {
 public:
  explicit Ddpg(const BatchSpec& spec, const DdpgOptions& options = {});

  Tensor values(const Tensor& observations) const override;
  Tensor sample_step(const Tensor& observations, std::span<float> states,
                     Generator& generator) const override;
  Variables state() const override;
  Policy policy() const override;

  /// What the critics learn towards: a constant, from the target networks. The batch has been through the
  /// encoder, and `smoothing` is added to the next actions.
  Tensor target_values(const Tensors& targets, const Transitions& batch, const Operand& smoothing = 0) const;
  /// A pure function of the weights and the features.
  Tensor actor_loss(const Tensors& weights, const Tensor& features) const;

 private:
  Tensor choose(const Tensors& weights, const Tensor& features) const {
    return tanh(actor_(weights, features));
  }

  Tensor explore(const Tensor& features, const Tensor& is_warm) override;
  void note_ends(const Tensor& has_ended) override { noise_.reset(has_ended); }
  Tensor draw_target_values(const Transitions& batch) override;
  Tensors actor_terms(const Tensors& weights, const Tensor& features,
                      const Tensors& /*drawn*/) const override {
    return {{"actor_loss", actor_loss(weights, features)}};
  }

  double target_noise_, target_noise_clip_;
  ExplorationNoise noise_;
};

}  // namespace pullback
