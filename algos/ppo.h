#pragma once

#include <pullback/algos/agent.h>
#include <pullback/algos/means.h>
#include <pullback/algos/options.h>
#include <pullback/algos/parts/action_head.h>
#include <pullback/algos/ppo/next_values.h>
#include <pullback/algos/ppo/shuffler.h>
#include <pullback/algos/rollout.h>
#include <pullback/engine/compile.h>
#include <pullback/nn/optimizers.h>

namespace pullback {

/// docs/options.md explains each of these.
struct PpoOptions {
  std::vector<int64_t> hidden{64, 64};
  Activation activation = Activation::tanh;
  Precision precision = Precision::float32;
  bool shared_network = false;
  double initial_std = 1;
  Schedule min_std = 0;

  int64_t rollout = 256, epochs = 10, batch = 256;
  Schedule lr = 3e-4;
  double critic_lr_scale = 1, adam_epsilon = 1e-5, max_norm = 0.5;

  double gamma = 0.99, lambda = 0.95;
  bool bootstrap_success = false;
  Schedule clip = 0.2;
  double value_weight = 0.5, entropy_weight = 0, value_clip = 0, max_kl = 0;
  bool normalize_observations = true, normalize_rewards = true, normalize_advantages = true;

  uint64_t seed = 0;
  Device device{};

  std::vector<detail::Option> declare();
};

/// Rows of experience, with everything that PPO holds constant while it learns from them.
struct PpoBatch {
  Tensor observations, actions, log_probs, values, advantages, returns;

  auto members() { return std::tie(observations, actions, log_probs, values, advantages, returns); }
};

/// Proximal policy optimisation (Schulman et al., 2017), for continuous or discrete actions.
class Ppo final : public Agent {
 public:
  explicit Ppo(const BatchSpec& spec, const PpoOptions& options = {});

  Tensor act(const Tensor& observations) override;
  void observe(const Outcome& outcome) override;
  bool ready() const override { return rollout_.steps_left() <= 0; }
  int64_t steps_until_ready() const override { return rollout_.steps_left(); }
  void update() override;
  Tensor values(const Tensor& observations) const override;
  Tensor sample_actions(const Tensor& observations, Generator& generator) const override;

  void set_progress(double progress) override;
  int64_t updates() const override { return optimizer_.steps(); }
  std::vector<Metric> take_metrics() override { return means_.take(); }
  Tensors gradients() const override { return optimizer_.gradients(); }
  std::vector<Loss> losses() override;
  std::vector<std::string> warnings() const override;
  Settings settings() const override;
  Variables learned() const override;
  Variables state() const override;
  Policy policy() const override;

  /// "actor.*" and "critic.*".
  const Variables& weights() const { return weights_; }
  /// A pure function of the weights and the batch. It gives the "loss" that training minimises, its terms
  /// "policy_loss", "value_loss" and "entropy", and the diagnostics "kl" and "clip_share".
  Tensors loss(const Tensors& weights, const PpoBatch& batch) const;

 private:
  Tensors initial_weights() const;
  std::vector<ParameterGroup<AdamOptions>> parameter_groups() const;
  std::unique_ptr<Distribution> blank_distribution(const Shape& batch) const {
    return head_.blank(weights_, batch, options_.device);
  }
  Tensor normalized(const Tensor& observations) const;
  Tensor value(const Tensors& weights, const Tensor& observations, const Tensor& actor_features = {}) const;

  Tensor explore(const Tensor& observations);
  PpoBatch appraise(const Tensor& loose_ends);
  Tensor change_of_std() const;
  void note_first_kl(const Tensor& kl);
  void run_epochs(const PpoBatch& experience);
  PpoBatch next_minibatch(const PpoBatch& experience, int64_t size);
  Tensors differentiate(std::string_view prefix, const PpoBatch& batch) const;
  Tensor descend(const Tensors& results);
  Tensor learn(const PpoBatch& batch) { return descend(differentiate("", batch)); }
  bool gains_from_two_ranks() const;
  Tensor learn_on_two_ranks(const PpoBatch& batch);
  void start_rollout();

  BatchSpec spec_;
  PpoOptions options_;
  detail::ActionHead head_;
  Mlp actor_, critic_;
  Variables weights_;
  Adam optimizer_;
  ScheduledValue clip_, min_std_;
  Normalizer normalizer_;
  RewardScaler reward_scaler_;
  Generator exploration_;
  Variable noise_;
  Rollout rollout_;
  detail::NextValues next_values_;
  detail::Shuffler shuffler_;
  Means means_;
  Variable first_kl_;  ///< The largest that an update has begun with
  bool awaits_outcome_ = false;

  Compiled<Tensor(Tensor)> explore_;
  Compiled<void(Outcome)> record_;
  Compiled<PpoBatch(Tensor)> appraise_;
  Compiled<void()> shuffle_;
  Compiled<Tensor(PpoBatch, int64_t)> learn_;
  Compiled<PpoBatch(PpoBatch, int64_t)> next_minibatch_;
  Compiled<Tensors(PpoBatch)> differentiate_actor_, differentiate_critic_;
  Compiled<Tensor(Tensors)> descend_;
  Compiled<void(Tensor)> note_first_kl_;
  Compiled<void()> start_rollout_;
};

}  // namespace pullback
