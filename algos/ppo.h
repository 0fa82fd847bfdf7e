#pragma once

#include <pullback/algos/action_head.h>
#include <pullback/algos/agent.h>
#include <pullback/algos/encoder.h>
#include <pullback/algos/means.h>
#include <pullback/algos/options.h>
#include <pullback/algos/rollout.h>
#include <pullback/engine/compile.h>
#include <pullback/nn/optimizers.h>

namespace pullback {

/// docs/options.md explains each of these.
struct PpoOptions {
  std::vector<int64_t> hidden{64, 64}, critic_hidden{};
  Activation activation = Activation::tanh;
  bool layer_norm = false;
  Precision precision = Precision::float32;
  NetworkFactory network{};  ///< Your own, in the place of those MLPs
  int64_t memory = 0, sequence = 64;
  bool convolve = true;
  bool shared_network = false;
  double initial_std = 1;
  Schedule min_std = 0;

  int64_t rollout = 256, epochs = 10, batch = 256;
  Schedule lr = 3e-4;
  double critic_lr_scale = 1, adam_epsilon = 1e-5, max_norm = 0.5;

  double gamma = 0.99, lambda = 0.95;
  double reward_clip = 0;
  bool bootstrap_success = false, recompute_advantages = false;
  Schedule clip = 0.2;
  double value_weight = 0.5, entropy_weight = 0, value_clip = 0, max_kl = 0;
  bool normalize_observations = true, normalize_rewards = true, normalize_advantages = true;

  uint64_t seed = 0;
  Device device{};

  std::vector<Option> declare();
};

/// Rows of experience, with everything that PPO holds constant while it learns from them.
struct PpoBatch {
  Tensor observations, actions, log_probs, values, advantages, returns;
  /// The action "masks", if there are any, and "is_real" if there are idle steps. With memory, the rows are
  /// those of sequences, with the "states" and the "starts" that `Network::apply` takes.
  Tensors context{};

  auto members() { return std::tie(observations, actions, log_probs, values, advantages, returns, context); }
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
  Tensor sample_step(const Tensor& observations, std::span<float> states,
                     Generator& generator) const override;
  void restart_episodes() override { memory_.assign(zeros_like(memory_)); }

  void set_progress(double progress) override;
  int64_t updates() const override { return optimizer_.steps(); }
  std::vector<Metric> take_metrics() override { return means_.take(); }
  Tensors gradients() const override { return optimizer_.gradients(); }
  std::vector<Loss> losses() override;
  std::vector<std::string> warnings() const override;
  Variables learned() const override;
  Variables state() const override;
  Policy policy() const override;

  /// "actor.*" and "critic.*".
  const Variables& weights() const { return weights_; }
  /// A pure function of the weights and the batch. It gives the "loss" that training minimises, its terms
  /// "policy_loss", "value_loss" and "entropy", and the diagnostics "kl" and "clip_share".
  Tensors loss(const Tensors& weights, const PpoBatch& batch) const;

 private:
  /// The actor and the critic both read the trunk.
  struct Networks {
    Network trunk, actor, critic;

    struct Result {
      Tensor outputs, values, states;
    };
    Result operator()(const Tensors& weights, const Tensor& x, const Tensor& states,
                      const Tensor& starts = {}) const;
    int64_t state_size() const { return trunk.state_size() + actor.state_size() + critic.state_size(); }
  };

  Networks make_networks() const;
  Tensors initial_weights() const;
  std::vector<ParameterGroup<AdamOptions>> parameter_groups() const;
  bool gains_from_ranks() const;
  Tensor draw_noise() { return head_.blank(weights_, rollout_.rows(), options_.device)->noise(exploration_); }
  bool has_memory() const { return networks_.state_size() > 0; }
  /// Valuing a whole rollout at once is quicker, unless that would turn all its pixels into floats.
  bool values_while_acting() const { return has_memory() || encoder_.has_images(); }
  /// These take raw observations, and mask the outputs. With no states, episodes begin there.
  Networks::Result evaluate(const Tensor& observations, const Tensor& states = {}) const;
  Tensors recorded_with_actions(const Tensor& values, const Tensor& states) const;
  void record(const Outcome& outcome);
  Tensor rows_of(const Tensor& sequences) const;
  int64_t sequences_in(int64_t rows) const { return std::max<int64_t>(rows / length_, 1); }
  Loss::ThroughTime gradients_through_time(const PpoBatch& batch) const;

  Tensor explore(const Tensor& observations);
  PpoBatch estimate_advantages(const Tensor& bootstrap_rows);
  Tensor rewards() const { return clip_rewards(rollout_.rewards(), options_.reward_clip); }
  Advantages gae(const Tensor& values, const Tensor& bootstrap_rows) const;
  Tensors targets(const Advantages& estimates) const;
  Tensors recompute(const Tensor& bootstrap_rows) const;
  Tensor change_of_std() const;
  void run_epochs(PpoBatch experience, const Tensor& bootstrap_rows);
  void shuffle();
  PpoBatch minibatch(const PpoBatch& experience, int64_t size) const;
  Tensors differentiate(const PpoBatch& batch, std::string_view prefix) const;
  Tensor descend(const Tensors& results, int64_t size);
  void start_rollout();

  BatchSpec spec_;
  PpoOptions options_;
  Encoder encoder_;
  ActionHead head_;
  Networks networks_;
  Variables weights_;
  Adam optimizer_;
  ScheduledValue clip_, min_std_;
  RewardScaler reward_scaler_;
  Rollout rollout_;
  Generator exploration_, shuffling_;
  Variable noise_;                 ///< For each row of the rollout
  int64_t length_;                 ///< Of a sequence. Without memory, each row is one.
  Variable order_, position_;      ///< Of an epoch's sequences
  Variable memory_, next_memory_;  ///< Each environment's, before its latest action and after
  Variable is_first_,
      first_kl_;  ///< Whether no minibatch has yet been learned from, and the largest KL at such a time
  Means means_;
  bool awaits_outcome_ = false;

  Compiled<Tensor(Tensor)> act_{std::bind_front(&Ppo::explore, this), {.name = "ppo.act"}};
  Compiled<void(Outcome)> observe_{std::bind_front(&Ppo::record, this), {.name = "ppo.observe"}};
  Compiled<PpoBatch(Tensor)> advantages_{std::bind_front(&Ppo::estimate_advantages, this),
                                         {.name = "ppo.advantages"}};
  Compiled<Tensors(Tensor)> recompute_{std::bind_front(&Ppo::recompute, this), {.name = "ppo.recompute"}};
  Compiled<void()> shuffle_{std::bind_front(&Ppo::shuffle, this), {.name = "ppo.shuffle"}};
  Compiled<Tensor(PpoBatch, int64_t)> learn_{[this](const PpoBatch& all, int64_t size) {
                                               return descend(differentiate(minibatch(all, size), ""), size);
                                             },
                                             {.name = "ppo.learn"}};
  /// The same in two halves, where the actor's gradient and the critic's are shards.
  Compiled<Tensors(PpoBatch, int64_t, int64_t)> shard_{
      [this](const PpoBatch& all, int64_t size, int64_t shard) {
        return differentiate(minibatch(all, size), shard == 0 ? "actor." : "critic.");
      },
      {.name = "ppo.shard"}};
  Compiled<Tensor(Tensors, int64_t)> descend_{std::bind_front(&Ppo::descend, this), {.name = "ppo.descend"}};
  Compiled<void()> start_rollout_{std::bind_front(&Ppo::start_rollout, this), {.name = "ppo.start_rollout"}};
};

}  // namespace pullback
