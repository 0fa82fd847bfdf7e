#pragma once

#include <pullback/algos/action_head.h>
#include <pullback/algos/agent.h>
#include <pullback/algos/encoder.h>
#include <pullback/algos/means.h>
#include <pullback/algos/noise.h>
#include <pullback/algos/replay.h>
#include <pullback/engine/compile.h>
#include <pullback/nn/normalizer.h>
#include <pullback/nn/optimizers.h>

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
  double gamma = 0.99, tau = 0.005;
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

/// Deep deterministic policy gradient (Lillicrap et al., 2016), for actions in a bounded box. Inside, actions
/// are on a scale where the bounds are -1 and 1.
class Ddpg final : public Agent {
 public:
  explicit Ddpg(const BatchSpec& spec, const DdpgOptions& options = {});

  Tensor act(const Tensor& observations) override;
  void observe(const Outcome& outcome) override;
  bool ready() const override { return updates_due(steps()) > updates(); }
  int64_t steps_until_ready() const override;
  /// Makes all the updates that are due.
  void update() override;
  Tensor values(const Tensor& observations) const override;
  Tensor sample_actions(const Tensor& observations, Generator& generator) const override;

  void set_progress(double progress) override;
  int64_t updates() const override { return critic_optimizer_.steps(); }
  std::vector<Metric> take_metrics() override;
  Tensors gradients() const override;
  std::vector<Loss> losses() override;
  int64_t warmup() const override;
  Variables learned() const override;
  Variables state() const override;
  Policy policy() const override;

  /// "actor.*", "critic0.*" and so on, and their slow copies under the same names.
  const Variables& weights() const { return weights_; }
  const Variables& targets() const { return targets_; }

  /// These three take observations as the networks see them, which is after the encoder. The actor's loss
  /// takes images after the convolutions too.
  ///
  /// What the critics learn towards: a constant, from the target networks. `smoothing` is added to the next
  /// actions.
  Tensor target_values(const Tensors& targets, const Transitions& batch, const Operand& smoothing = 0) const;
  /// Pure functions of the weights and the data. The first gives "critic_loss", and the diagnostic "q".
  Tensors critic_loss(const Tensors& weights, const Transitions& batch, const Tensor& target_values) const;
  Tensor actor_loss(const Tensors& weights, const Tensor& observations) const;

 private:
  Tensors initial_weights() const;
  Variables critic_weights() const;
  Variables actor_weights() const;
  int64_t steps() const;
  int64_t updates_due(int64_t steps) const;
  Tensor choose(const Tensors& weights, const Tensor& observations) const;
  Tensor q_value(size_t critic, const Tensors& weights, const Tensor& observations,
                 const Tensor& actions) const;

  Tensor explore(const Tensor& observations);
  void record(const Outcome& outcome);
  /// A minibatch, and its target values.
  std::pair<Transitions, Tensor> draw_minibatch(int64_t size);
  void learn(bool trains_actor);
  /// Returns the batch's features, for the actor.
  Tensor train_critics();
  void train_actor(const Tensor& observations);

  BatchSpec spec_;
  DdpgOptions options_;
  Encoder encoder_;
  Network vision_;  ///< The critics train it, and the actor only reads it.
  Network actor_;
  std::vector<Network> critics_;
  Variables weights_, targets_;
  Adam actor_optimizer_, critic_optimizer_;
  Replay replay_;
  ExplorationNoise noise_;
  Generator warmup_, smoothing_;
  Means means_;
  bool awaits_outcome_ = false;

  Compiled<Tensor(Tensor)> act_{std::bind_front(&Ddpg::explore, this), {.name = "ddpg.act"}};
  Compiled<void(Outcome)> observe_{std::bind_front(&Ddpg::record, this), {.name = "ddpg.observe"}};
  Compiled<Tensor()> train_critics_{std::bind_front(&Ddpg::train_critics, this),
                                    {.name = "ddpg.train_critics"}};
  Compiled<void(Tensor)> train_actor_{std::bind_front(&Ddpg::train_actor, this),
                                      {.name = "ddpg.train_actor"}};
  Compiled<void(bool)> learn_{std::bind_front(&Ddpg::learn, this), {.name = "ddpg.learn"}};
};

}  // namespace pullback
