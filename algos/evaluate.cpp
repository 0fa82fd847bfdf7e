#include <utility>

#include <pullback/algos/collect.h>
#include <pullback/algos/evaluate.h>
#include <pullback/engine/support/interrupt.h>

namespace pullback {

namespace {

/// Scores episodes 0 ... episodes - 1, of which environment i plays i, i + count and so on.
class Evaluator final : public Actor {
 public:
  using Choose = detail::ChooseWithState;

  Evaluator(Envs& envs, Choose choose, int64_t state_size, const EvaluateOptions& options)
      : envs_(envs),
        choose_(std::move(choose)),
        options_(options),
        playing_(envs.spec().count),
        state_size_(state_size),
        states_(envs.spec().count * state_size) {
    if (options.episodes < 1) fail<InputError>("episodes must be at least 1, but is ", options.episodes);
  }

  Evaluation run() {
    for (int64_t i = 0; i < std::ssize(playing_); ++i) begin(i, i);
    if (options_.task) envs_.start_tasks(std::exchange(assignments_, {}), options_.seed);
    Collector collector(envs_, *this);
    while (!collector.collect().is_ready) poll_interrupter();

    const auto episodes = static_cast<double>(options_.episodes);
    Evaluation result = tally_.result();
    if (options_.gamma) result.details.add("discounted_return", tensor(discounted_ / episodes));
    if (options_.mastery_return) result.details.add("mastered_share", tensor(mastered_ / episodes));
    return result;
  }

  Tensor act(const Tensor& observations) override { return choose_(observations, states_); }
  bool ready() const override { return tally_.episodes() == options_.episodes; }

  void observe(const Outcome& outcome) override {
    const Tensor rewards = outcome.rewards.to({}), terminated = outcome.terminated.to({}),
                 truncated = outcome.truncated.to({});
    for (int64_t i = 0; i < std::ssize(playing_); ++i) {
      const bool ends = terminated.data<bool>()[i], is_cut = truncated.data<bool>()[i];
      if (ends && is_cut) {
        begin(i, playing_[i].number);
      } else if (playing_[i].number < options_.episodes) {
        count_step(i, rewards.data<float>()[i], ends || is_cut);
      }
    }
    if (!assignments_.empty()) envs_.start_tasks(std::exchange(assignments_, {}));
  }

 private:
  struct Playing {
    int64_t number = 0, steps = 0;
    double earned = 0, discount = 1;
  };

  void begin(int64_t environment, int64_t number) {
    playing_[environment] = {number};
    std::fill_n(states_.begin() + environment * state_size_, state_size_, 0.0F);
    if (options_.task && number < options_.episodes)
      assignments_.push_back({environment, options_.task(number)});
  }

  void count_step(int64_t environment, double reward, bool has_ended) {
    Playing& episode = playing_[environment];
    episode.earned += reward;
    discounted_ += episode.discount * reward;
    episode.discount *= options_.gamma.value_or(1);
    ++episode.steps;
    if (!has_ended) {
      if (episode.steps < options_.max_steps) return;
      fail<InputError>("an episode has not ended after ", episode.steps,
                       " steps; give the environment a limit, such as Gymnasium's TimeLimit",
                       options_.max_steps < EvaluateOptions::kUsualMaxSteps ? ", or raise max_steps" : "");
    }
    tally_.add(episode.earned, episode.steps);
    if (options_.mastery_return && episode.earned > *options_.mastery_return) ++mastered_;
    begin(environment, episode.number + std::ssize(playing_));
  }

  Envs& envs_;
  Choose choose_;
  const EvaluateOptions& options_;
  std::vector<Playing> playing_;
  int64_t state_size_;
  std::vector<float> states_;
  std::vector<TaskAssignment> assignments_;
  detail::Tally tally_;
  double discounted_ = 0, mastered_ = 0;
};

Envs make_batch(const EnvironmentType& environment, const EvaluateOptions& options) {
  const int64_t count = std::min(std::max<int64_t>(options.episodes, 1), options.envs);
  return environment.make(environment.fixed_count > 0 ? environment.fixed_count : count,
                          {.seed = options.seed});
}

}  // namespace

Tensors Evaluation::by_name() const {
  Tensors all{{"mean_return", tensor(mean_return)},
              {"episodes", tensor(episodes)},
              {"return_std", tensor(return_std)},
              {"mean_length", tensor(mean_length)}};
  all.add_all(details);
  return all;
}

Evaluation evaluate(const Policy& policy, Envs envs, int64_t episodes) {
  if (!envs.device().is_host()) fail<InputError>("evaluate: the environments must be on the cpu");
  if (!envs.is_fresh())
    fail<InputError>("evaluate: these environments are partway through episodes; make new ones");
  return detail::evaluate_in(envs, policy, {episodes});
}

Evaluation evaluate(const Policy& policy, const EnvironmentType& environment,
                    const EvaluateOptions& options) {
  Envs envs = make_batch(environment, options);
  return detail::evaluate_in(envs, policy, options);
}

Evaluation evaluate(const std::function<Tensor(const Tensor&)>& choose, const EnvironmentType& environment,
                    const EvaluateOptions& options) {
  const auto stateless = [&](const Tensor& observations, std::span<float>) { return choose(observations); };
  return detail::evaluate_with_state(stateless, 0, environment, options);
}

Evaluation detail::evaluate_with_state(const ChooseWithState& choose, int64_t state_size,
                                       const EnvironmentType& environment, const EvaluateOptions& options) {
  Envs envs = make_batch(environment, options);
  return Evaluator(envs, choose, state_size, options).run();
}

Evaluation detail::evaluate_in(Envs& envs, const Policy& policy, const EvaluateOptions& options) {
  return Evaluator(envs, policy, policy.state_size(), options).run();
}

}  // namespace pullback
