// Deep Q-learning (Mnih et al., 2015), with the Double DQN target (van Hasselt et al., 2016).
#pragma once

#include <pullback/pullback.h>

namespace pb = pullback;

struct DqnOptions {
  std::vector<int64_t> hidden{64, 64};
  pb::Activation activation = pb::Activation::relu;
  bool layer_norm = false, normalize_observations = true;
  pb::Precision precision = pb::Precision::float32;
  pb::NetworkFactory network{};
  int64_t replay = 100'000, warmup = 1000, batch = 128;
  pb::Schedule lr = 1e-3, epsilon = pb::linear(1, 0.05);
  double gamma = 0.99, tau = 0.01;
  uint64_t seed = 0;
  pb::Device device{};

  std::vector<pb::Option> declare() {
    return pb::with_network_options(
        *this, {{"replay", &replay, "transitions that replay holds", {1, 1e9}},
                {"warmup", &warmup, "steps before the first update", {1, 1e9}},
                {"batch", &batch, "rows in a minibatch; one follows each step of all envs", {1, 1e6}},
                {"lr", &lr, "Adam's learning rate"},
                {"epsilon", &epsilon, "chance of a random action", pb::kFraction},
                {"gamma", &gamma, "discount", pb::kFraction},
                {"tau", &tau, "how far the target network moves after each update", pb::kFraction},
                {"normalize_observations", &normalize_observations, "standardise observations"}});
  }
};

class Dqn final : public pb::Agent {
 public:
  Dqn(const pb::BatchSpec& spec, const DqnOptions& options)
      : Agent(pb::settings_of(options)), spec_(discrete(spec)), options_(pb::validated(options)) {}

  pb::Tensor act(const pb::Tensor& observations) override { return act_(observations); }
  void observe(const pb::Outcome& outcome) override { observe_(outcome); }
  bool ready() const override { return replay_.recorded().item() >= static_cast<double>(options_.warmup); }
  void update() override { update_(); }

  void set_progress(double progress) override {
    adam_.set_progress(progress);
    epsilon_.set_progress(progress);
  }
  int64_t warmup() const override { return options_.warmup; }
  int64_t updates() const override { return adam_.steps(); }
  std::vector<pb::Metric> take_metrics() override { return means_.take(); }
  pb::Tensors gradients() const override { return adam_.gradients(); }

  std::vector<pb::Loss> losses() override {
    // Sampling moves replay's generator, and inspecting must not change the run.
    const pb::Transitions batch = pb::without_changing(replay_.state(), [&] { return minibatch(); });
    return {{"td_loss", weights_, [this, batch, y = targets(batch)](const pb::Tensors& w) {
               return loss(w, pb::in_type_of(w, batch), pb::in_type_of(w, y));
             }}};
  }

  pb::Variables learned() const override {
    pb::Variables all = weights_;
    all.add_all(encoder_.state());
    all.add_all(target_weights_, "target.");  // Or --init would learn towards a random network.
    return all;
  }
  pb::Variables state() const override {
    pb::Variables all = learned();
    all.add_all(adam_.state(), "adam.");
    all.add_all(replay_.state(), "replay.");
    all.add_all(means_.state(), "metrics.");
    all.add("exploration", exploration_.state());
    return all;
  }
  pb::Policy policy() const override { return pb::Policy::snapshot(q_, weights_, encoder_, spec_); }

 private:
  static const pb::BatchSpec& discrete(const pb::BatchSpec& spec) {
    if (spec.action.is_discrete()) return spec;
    pb::fail<pb::InputError>("dqn needs a Discrete action space, because it compares every action's value. ",
                             "For continuous actions, use ppo or td3");
  }
  pb::Tensors initial_weights() const {
    pb::Generator generator(options_.seed, "weights", options_.device);
    return q_.init(generator);
  }

  /// Epsilon-greedy. Replay keeps an action's index, and the environment numbers them from `low`.
  pb::Tensor explore(const pb::Tensor& observations) {
    encoder_.update(observations);
    const pb::Tensor greedy = argmax(q_(weights_, encoder_(observations)), 1, /*keepdims=*/true);
    const pb::Tensor random = exploration_.integers(greedy.shape(), spec_.action.choices);
    const pb::Tensor explores = exploration_.uniform(greedy.shape()) < epsilon_.read(pb::DType::float32);
    const pb::Tensor actions = cast(where(explores, random, greedy), pb::DType::float32);
    replay_.record_actions(observations, actions);
    return actions + spec_.action.low[0];
  }

  /// Replay keeps raw observations, so that old ones are standardised by today's statistics.
  pb::Transitions minibatch() {
    pb::Transitions batch = replay_.sample(options_.batch);
    batch.observations = encoder_(batch.observations);
    batch.next_observations = encoder_(batch.next_observations);
    return batch;
  }

  /// Q(s, a), for one column of actions.
  pb::Tensor value(const pb::Tensors& weights, const pb::Tensor& s, const pb::Tensor& a) const {
    const pb::Tensor choices = pb::arange(spec_.action.choices, a.dtype(), a.device());
    return sum(where(a == expand_dims(choices, 0), q_(weights, s), 0), 1);
  }

  /// y = r + γ Q'(s', argmax Q(s', ·)). One network chooses and the other values, because the maximum of
  /// noisy estimates is too high. Only a termination ends the sum: after a time limit, s' still has a value.
  pb::Tensor targets(const pb::Transitions& batch) const {
    const pb::Tensor best = argmax(q_(weights_, batch.next_observations), 1, /*keepdims=*/true);
    const pb::Tensor next = value(target_weights_, batch.next_observations, best);
    return batch.rewards + options_.gamma * where(batch.terminated, 0, next);
  }

  pb::Tensors loss(const pb::Tensors& weights, const pb::Transitions& batch, const pb::Tensor& y) const {
    const pb::Tensor q = value(weights, batch.observations, batch.actions);
    return {{"td_loss", pb::mean_squared_error(q, y)}, {"q", mean(q)}};
  }

  void learn() {
    const pb::Transitions batch = minibatch();
    const pb::Tensors terms = loss(weights_, batch, targets(batch));
    adam_.step(pb::grad(terms["td_loss"], weights_));
    pb::blend(target_weights_, weights_, options_.tau);  // A slow copy, so that y does not chase Q
    for (const auto& [name, term] : terms) means_.add(name, term);
  }

  pb::BatchSpec spec_;
  DqnOptions options_;
  pb::Encoder encoder_{spec_.observation, options_.normalize_observations, options_.device};
  pb::Network q_ = pb::make_network(options_, "q", encoder_.size(), spec_.action.choices);
  pb::Variables weights_ = pb::parameters(initial_weights()), target_weights_ = pb::variables(weights_);
  pb::Adam adam_{weights_, {.lr = options_.lr}};
  pb::Replay replay_{options_.replay, spec_, options_.seed, options_.device};
  pb::Generator exploration_{options_.seed, "exploration", options_.device};
  pb::ScheduledValue epsilon_{options_.epsilon, "epsilon", options_.device};
  pb::Means means_{{"td_loss", "q"}, options_.device};

  pb::Compiled<pb::Tensor(pb::Tensor)> act_{std::bind_front(&Dqn::explore, this)};
  pb::Compiled<void(pb::Outcome)> observe_{std::bind_front(&pb::Replay::record_outcome, &replay_)};
  pb::Compiled<void()> update_{std::bind_front(&Dqn::learn, this)};
};
