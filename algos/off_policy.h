#pragma once

#include <pullback/algos/action_head.h>
#include <pullback/algos/agent.h>
#include <pullback/algos/encoder.h>
#include <pullback/algos/means.h>
#include <pullback/algos/replay.h>
#include <pullback/engine/compile.h>
#include <pullback/nn/optimizers.h>

namespace pullback {

/// What DDPG, TD3 and SAC share: replay, critics with slow targets, and an actor that climbs them. They need
/// actions in a bounded box. Inside, those are on a scale where the bounds are -1 and 1.
class OffPolicy : public Agent {
 public:
  Tensor act(const Tensor& observations) override;
  void observe(const Outcome& outcome) override;
  bool ready() const override { return updates_due(steps()) > updates(); }
  int64_t steps_until_ready() const override;
  /// Makes all the updates that are due.
  void update() override;

  void set_progress(double progress) override;
  int64_t updates() const override { return critic_optimizer_.steps(); }
  std::vector<Metric> take_metrics() override;
  Tensors gradients() const override;
  std::vector<Loss> losses() override;
  int64_t warmup() const override;
  Variables learned() const override;
  Variables state() const override;

  /// "actor.*", "critic0.*" and so on, and their slow copies under the same names.
  const Variables& weights() const { return weights_; }
  const Variables& targets() const { return targets_; }

  /// A pure function of the weights and the data, whose observations have been through the encoder. It gives
  /// "critic_loss", and the diagnostic "q".
  Tensors critic_loss(const Tensors& weights, const Transitions& batch, const Tensor& target_values) const;

 protected:
  /// What this needs of an algorithm and its options.
  struct Design {
    const char* name;
    Settings settings;
    BatchSpec spec;
    NetworkFactory make_network;
    bool sees_pixels, normalizes;
    int64_t memory, replay, warmup, batch, critics, actor_delay;
    double updates_per_step, gamma, reward_clip, tau;
    AdamOptions actor_adam, critic_adam;
    uint64_t seed;
    Device device;

    int64_t outputs_per_element = 1;  ///< Of an action
    bool has_target_actor = true;
    Tensors more_weights{};  ///< The actor's optimiser trains them.
    std::vector<std::string> more_metrics{};
  };

  template <class Options>
  static Design design_of(const char* name, const BatchSpec& spec, const Options& options) {
    const auto make = [options](const std::string& network, int64_t inputs, int64_t outputs) {
      return make_network(options, network, inputs, outputs);
    };
    return {name,
            settings_of(validated(options)),
            as_seen_with(options, spec),
            make,
            static_cast<bool>(options.network),
            options.normalize_observations,
            options.memory,
            options.replay,
            options.warmup,
            options.batch,
            options.critics,
            options.actor_delay,
            options.updates_per_step,
            options.gamma,
            options.reward_clip,
            options.tau,
            {.lr = options.actor_lr},
            {.lr = options.critic_lr},
            options.seed,
            options.device};
  }

  explicit OffPolicy(Design given);

  /// "Features" are observations after the encoder and any convolutions.
  Tensor features_of(const Tensor& observations) const { return vision_(weights_, encoder_(observations)); }
  Tensor q_value(size_t critic, const Tensors& weights, const Tensor& features, const Tensor& actions) const;
  Tensor lowest_q_value(const Tensors& weights, const Tensor& features, const Tensor& actions) const;
  /// The rewards, and the discounted `future` unless the episode really ended.
  Tensor bootstrapped(const Transitions& batch, const Tensor& future) const;

  Design design_;
  Encoder encoder_;
  Network vision_;  ///< The critics train it, and the actor only reads it.
  Network actor_;
  Generator smoothing_;  ///< For all that an update draws, but its rows

 private:
  /// An exploring action. It is used only if the flag says that the warm-up is over.
  virtual Tensor explore(const Tensor& features, const Tensor& is_warm) = 0;
  virtual void note_ends(const Tensor& /*has_ended*/) {}
  virtual Tensor draw_target_values(const Transitions& batch) = 0;
  /// What the actor's terms are to hold constant.
  virtual Tensors draw_for_actor(int64_t /*rows*/) { return {}; }
  /// Training minimises the sum of those whose names end in "_loss". The others are metrics.
  virtual Tensors actor_terms(const Tensors& weights, const Tensor& features, const Tensors& drawn) const = 0;

  Tensors initial_weights() const;
  Variables critic_weights() const;
  Variables actor_weights() const;
  int64_t steps() const;
  int64_t updates_due(int64_t steps) const;

  Tensor choose_and_record(const Tensor& observations);
  void record(const Outcome& outcome);
  /// A minibatch, and its target values.
  std::pair<Transitions, Tensor> draw_minibatch(int64_t size);
  void learn(bool trains_actor);
  /// Returns the batch's features, for the actor.
  Tensor train_critics();
  void train_actor(const Tensor& features);
  CompileOptions named(const char* plan) const { return {.name = text(design_.name, '.', plan)}; }

  std::vector<Network> critics_;
  Variables weights_, targets_;
  Adam actor_optimizer_, critic_optimizer_;
  Replay replay_;
  Generator warmup_;
  Means means_;
  bool awaits_outcome_ = false;

  Compiled<Tensor(Tensor)> act_{std::bind_front(&OffPolicy::choose_and_record, this), named("act")};
  Compiled<void(Outcome)> observe_{std::bind_front(&OffPolicy::record, this), named("observe")};
  Compiled<Tensor()> train_critics_{std::bind_front(&OffPolicy::train_critics, this), named("train_critics")};
  Compiled<void(Tensor)> train_actor_{std::bind_front(&OffPolicy::train_actor, this), named("train_actor")};
  Compiled<void(bool)> learn_{std::bind_front(&OffPolicy::learn, this), named("learn")};
};

/// The declarations of the options that `OffPolicy` reads, with an algorithm's `own` among them.
template <class Options>
std::vector<Option> with_off_policy_options(Options& options, const std::vector<Option>& own) {
  std::vector<Option> all{
      {"replay", &options.replay, "how many of the latest transitions are kept", {1, 1e10}},
      {"warmup", &options.warmup, "steps of uniformly random actions, before the first update", {0, 1e15}},
      {"batch", &options.batch, "transitions in a minibatch", {1, 1 << 24}},
      {"updates_per_step",
       &options.updates_per_step,
       "minibatches for each step of one environment",
       {1e-6, 1000}},
      {"actor_lr", &options.actor_lr, "the actor's learning rate"},
      {"critic_lr", &options.critic_lr, "the critics' learning rate"},
      {"gamma", &options.gamma, "discount", kFraction},
      reward_clip_option(options.reward_clip),
      {"tau",
       &options.tau,
       "how far the target networks move with each of the actor's updates",
       {0, 1, /*excludes_low=*/true}},
      {"critics",
       &options.critics,
       "how many critics there are; the lowest of their targets counts",
       {1, 16}},
      {"actor_delay", &options.actor_delay, "updates of the critics for each one of the actor", {1, 1000}},
      {"normalize_observations", &options.normalize_observations,
       "standardise observations by their running mean and deviation"}};
  all.insert(all.end(), own.begin(), own.end());
  return with_network_options(options, all);
}

}  // namespace pullback
