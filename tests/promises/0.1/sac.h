// Soft actor-critic (Haarnoja et al., 2018), from pullback's public headers alone.
#pragma once

#include <pullback/pullback.h>

namespace pb = pullback;

class Sac final : public pb::Agent {
 public:
  Sac(const pb::BatchSpec& spec, uint64_t seed)
      : action_(spec.action),
        actor_("actor", spec.observation.size(), {kWidth, kWidth}, action_.size(), pb::Activation::relu),
        spread_("actor.spread", kWidth, {}, action_.size()),
        critics_{make_critic("critic0", spec), make_critic("critic1", spec)},
        generator_(seed, "sac"),
        weights_(pb::parameters(initial_weights())),
        targets_(pb::variables(weights_.starting_with("critic"))),
        critic_adam_(weights_.starting_with("critic"), {.lr = kRate}),
        actor_adam_(weights_.starting_with("actor"), {.lr = kRate}),
        replay_(100'000, spec, seed) {}

  pb::Tensor act(const pb::Tensor& observations) override { return act_(observations); }
  void observe(const pb::Outcome& outcome) override { observe_(outcome); }
  bool ready() const override { return replay_.recorded().item() > kWarmup; }
  void update() override { update_(); }

  int64_t updates() const override { return critic_adam_.steps(); }
  std::vector<pb::Metric> take_metrics() override { return means_.take(); }

  pb::Tensors gradients() const override {
    pb::Tensors all = actor_adam_.gradients();
    all.add_all(critic_adam_.gradients());
    return all;
  }

  /// The critics' loss on a minibatch, for `gradcheck` and `explain`. Drawing it leaves no trace.
  std::vector<pb::Loss> losses() override {
    const auto lesson = pb::without_changing(state(), [&] {
      const pb::Transitions batch = replay_.sample(kBatch);
      return std::pair(batch, target_values(batch));
    });
    const auto terms = [this, lesson](const pb::Tensors& weights) {
      const auto [batch, target] = pb::in_type_of(weights, lesson);
      return pb::Tensors{{"critic_loss", critic_loss(weights, batch, target)}};
    };
    return {{"critic_loss", weights_.starting_with("critic"), terms}};
  }

  pb::Variables learned() const override {
    pb::Variables all = weights_;
    all.add_all(targets_, "target.");
    return all;
  }

  pb::Variables state() const override {
    pb::Variables all{{"generator", generator_.state()}};
    all.add_all(learned());
    all.add_all(critic_adam_.state(), "critic_adam.");
    all.add_all(actor_adam_.state(), "actor_adam.");
    all.add_all(replay_.state(), "replay.");
    all.add_all(means_.state(), "metrics.");
    return all;
  }

  pb::Policy policy() const override {
    return pb::Policy::snapshot({actor_, weights_, action_, /*squashes=*/true});
  }

 private:
  static constexpr int64_t kWidth = 64, kBatch = 128, kWarmup = 1000;
  static constexpr double kRate = 1e-3, kGamma = 0.98, kTau = 0.01;

  static pb::Mlp make_critic(const char* name, const pb::Spec& spec) {
    return {name, spec.observation.size() + spec.action.size(), {kWidth, kWidth}, 1, pb::Activation::relu};
  }

  pb::Tensors initial_weights() {
    pb::Tensors initial{{"actor.log_temperature", pb::zeros({})}};
    for (const pb::Mlp& network : {actor_, spread_, critics_[0], critics_[1]})
      initial.add_all(network.init(generator_));
    return initial;
  }

  pb::Gaussian::Squashed draw(const pb::Tensor& observations) {
    const pb::Tensor features = actor_.features(weights_, observations);
    const pb::Gaussian gaussian(actor_.head(weights_, features),
                                pb::clip(spread_(weights_, features), -5, 2));
    return gaussian.squash(gaussian.sample(generator_));
  }

  pb::Tensor q(int critic, const pb::Tensors& weights, const pb::Tensor& observations,
               const pb::Tensor& actions) const {
    return pb::squeeze(critics_[critic](weights, pb::concatenate({observations, actions}, 1)), 1);
  }

  /// What a fresh action is worth to the more cautious critic, with the bonus for its entropy.
  pb::Tensor soft_value(const pb::Tensors& weights, const pb::Tensor& observations,
                        const pb::Gaussian::Squashed& drawn) const {
    const pb::Tensor temperature = pb::exp(pb::stop_gradient(weights_["actor.log_temperature"]));
    return pb::minimum(q(0, weights, observations, drawn.actions),
                       q(1, weights, observations, drawn.actions)) -
           temperature * drawn.log_prob;
  }

  pb::Tensor explore(const pb::Tensor& observations) {
    const pb::NoGrad no_grad;
    const pb::Tensor actions = draw(observations).actions;
    replay_.record_actions(observations, actions);
    return pb::ActionScale(action_)(actions);
  }

  pb::Tensor target_values(const pb::Transitions& batch) {
    const pb::Tensor future = soft_value(targets_, batch.next_observations, draw(batch.next_observations));
    return pb::stop_gradient(batch.rewards + pb::where(batch.terminated, 0, kGamma * future));
  }

  pb::Tensor critic_loss(const pb::Tensors& weights, const pb::Transitions& batch,
                         const pb::Tensor& target) const {
    return pb::mean_squared_error(q(0, weights, batch.observations, batch.actions), target) +
           pb::mean_squared_error(q(1, weights, batch.observations, batch.actions), target);
  }

  void train_critics(const pb::Transitions& batch) {
    const pb::Tensor loss = critic_loss(weights_, batch, target_values(batch));
    critic_adam_.step(pb::grad(loss, weights_.starting_with("critic")));
    pb::blend(targets_, weights_.starting_with("critic"), kTau);
    means_.add("critic_loss", loss);
  }

  void train_actor(const pb::Tensor& observations) {
    const pb::Gaussian::Squashed drawn = draw(observations);
    const pb::Tensor entropy = -pb::mean(pb::stop_gradient(drawn.log_prob));
    // The second term tunes the temperature towards an entropy of -1 for each of the action's elements.
    const pb::Tensor loss = -pb::mean(soft_value(weights_, observations, drawn)) +
                            weights_["actor.log_temperature"] * (entropy + action_.size());
    actor_adam_.step(pb::grad(loss, weights_.starting_with("actor")));
    means_.add("entropy", entropy);
  }

  pb::Space action_;
  pb::Mlp actor_, spread_, critics_[2];
  pb::Generator generator_;
  pb::Variables weights_, targets_;
  pb::Adam critic_adam_, actor_adam_;
  pb::Replay replay_;
  pb::Means means_{{"critic_loss", "entropy"}};

  pb::Compiled<pb::Tensor(pb::Tensor)> act_{
      [this](const pb::Tensor& observations) { return explore(observations); }};
  pb::Compiled<void(pb::Outcome)> observe_{
      [this](const pb::Outcome& outcome) { replay_.record_outcome(outcome); }};
  pb::Compiled<void()> update_{[this] {
    const pb::Transitions batch = replay_.sample(kBatch);
    train_critics(batch);
    train_actor(batch.observations);
  }};
};
