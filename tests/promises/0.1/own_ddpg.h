#pragma once

#include <pullback/pullback.h>

namespace pb = pullback;

/// DDPG for one observed number and one action, made of the library's parts.
class OwnDdpg : public pb::Agent {
 public:
  enum class Mistake { none, softmax_for_tanh };

  explicit OwnDdpg(const pb::BatchSpec& spec, Mistake mistake = Mistake::none)
      : spec_(spec), mistake_(mistake), replay_(128, spec, 1), noise_({spec.count, 1}, {.std = 0.4}, 1) {}

  pb::Tensor act(const pb::Tensor& observations) override {
    const pb::NoGrad constants;
    const pb::Tensor actions = pb::clip(choose(weights_, observations) + noise_.next(), -1, 1);
    replay_.record_actions(observations, actions);
    return pb::ActionScale(spec_.action)(actions);
  }
  void observe(const pb::Outcome& outcome) override {
    replay_.record_outcome(outcome);
    noise_.reset(outcome.terminated | outcome.truncated);
  }
  bool ready() const override { return replay_.recorded().item() >= kBatch; }
  void update() override { learn_(); }
  pb::Tensor values(const pb::Tensor& observations) const override { return value(weights_, observations); }

  int64_t updates() const override { return critic_adam_.steps(); }
  std::vector<pb::Metric> take_metrics() override { return means_.take(); }
  pb::Tensors gradients() const override {
    pb::Tensors all = actor_adam_.gradients();
    all.add_all(critic_adam_.gradients());
    return all;
  }
  std::vector<pb::Loss> losses() override {
    const pb::Transitions batch = pb::without_changing(state(), [&] { return replay_.sample(kBatch); });
    const pb::Tensors critic = pb::frozen(weights_.starting_with("critic."));
    const auto terms = [this, batch, critic](const pb::Tensors& actor) {
      pb::Tensors all = pb::in_type_of(actor, critic);
      all.add_all(actor);
      return pb::Tensors{{"actor_loss", -pb::mean(value(all, pb::in_type_of(actor, batch).observations))}};
    };
    return {{.name = "actor_loss", .weights = weights_.starting_with("actor."), .terms = terms}};
  }

  pb::Variables learned() const override { return weights_; }
  pb::Variables state() const override {
    pb::Variables all = weights_;
    all.add_all(targets_, "slow.");
    all.add_all(actor_adam_.state(), "first_optimiser.");
    all.add_all(critic_adam_.state(), "second_optimiser.");
    all.add_all(replay_.state(), "memory.");
    all.add_all(noise_.state(), "jitter.");
    all.add_all(means_.state(), "metrics.");
    return all;
  }
  pb::Policy policy() const override {
    return pb::Policy::snapshot(
        {.network = actor_, .weights = weights_, .action = spec_.action, .squashes = true});
  }

 private:
  static constexpr int64_t kBatch = 32;

  pb::Tensors initial_weights() const {
    pb::Generator generator(1, "weights");
    pb::Tensors all = actor_.init(generator, 0.1);
    all.add_all(critic_.init(generator));
    return all;
  }
  pb::Tensor choose(const pb::Tensors& weights, const pb::Tensor& observations) const {
    const pb::Tensor outputs = actor_(weights, observations);
    return mistake_ == Mistake::none ? pb::tanh(outputs) : pb::softmax(outputs, -1);
  }
  pb::Tensor q(const pb::Tensors& weights, const pb::Tensor& observations, const pb::Tensor& actions) const {
    return pb::squeeze(critic_(weights, pb::concatenate({observations, actions}, 1)), 1);
  }
  pb::Tensor value(const pb::Tensors& weights, const pb::Tensor& observations) const {
    return q(weights, observations, choose(weights, observations));
  }
  void learn() {
    const pb::Transitions batch = replay_.sample(kBatch);
    const pb::Tensor target =
        batch.rewards + 0.5 * pb::where(batch.terminated, 0, value(targets_, batch.next_observations));
    const pb::Tensor error = pb::mean_squared_error(q(weights_, batch.observations, batch.actions), target);
    means_.add("critic_loss", error);
    critic_adam_.step(pb::grad(error, weights_.starting_with("critic.")));
    const pb::Tensor actor_loss = -pb::mean(value(weights_, batch.observations));
    actor_adam_.step(pb::grad(actor_loss, weights_.starting_with("actor.")));
    pb::blend(targets_, weights_, 0.05);
  }

  pb::BatchSpec spec_;
  Mistake mistake_;
  pb::Mlp actor_{"actor", 1, {4}, 1}, critic_{"critic", 2, {16}, 1};
  pb::Variables weights_ = pb::parameters(initial_weights()), targets_ = pb::variables(weights_);
  pb::Adam actor_adam_{weights_.starting_with("actor."), {.lr = 1e-3}};
  pb::Adam critic_adam_{weights_.starting_with("critic."), {.lr = 1e-2}};
  pb::Replay replay_;
  pb::ExplorationNoise noise_;
  pb::Means means_{{"critic_loss"}};
  pb::Compiled<void()> learn_{[this] { learn(); }};
};
