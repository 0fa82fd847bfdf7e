#include <pullback/algos/shac.h>
#include <pullback/autodiff/gradcheck.h>
#include <pullback/envs/tensor_env.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

/// Row i starts at i, moves by its action and its task, earns minus its square, and ends beyond 2.5.
struct Drift : TensorEnv {
  std::function<TensorStep(TensorStep, Generator&)> spoil = [](TensorStep step, Generator&) { return step; };

  Spec spec() const override {
    return {.observation = Box(1), .action = Box(1, -2, 2), .max_steps = 3, .task = Box(1, -1, 1)};
  }
  Tensor reset(Generator&, int64_t count) const override {
    return stack({arange(count, DType::float32), zeros({count})}, 1);
  }
  Tensor observe(const Tensor& state) const override { return slice(state, 1, 0, 1); }
  TensorStep step(const Tensor& state, const Tensor& actions, Generator& generator) const override {
    const Tensor wind = slice(state, 1, 1, 2), moved = observe(state) + actions + wind;
    return spoil({concatenate({moved, wind}, 1), -square(squeeze(moved, 1)), squeeze(moved, 1) > 2.5},
                 generator);
  }
  Tensor set_task(const Tensor& state, const Tensor& tasks) const override {
    return concatenate({observe(state), tasks}, 1);
  }
};

EnvironmentType drifts(const decltype(Drift::spoil)& spoil = Drift().spoil) {
  return environment([spoil] {
    Drift drift;
    drift.spoil = spoil;
    return drift;
  });
}

TensorStep with_gusts(TensorStep step, Generator& generator) {
  step.state = step.state + 0.1 * sin(step.state) * generator.normal(step.state.shape());
  return step;
}

Tensor pushes(double size, int64_t count = 2) { return full({count, 1}, size, DType::float32, device()); }

TEST(TensorEnvs, RestartRowsThatEndAndTellTruncationFromTermination) {
  Envs envs = drifts().make(2, {.device = device()});
  ASSERT_TRUE(envs.is_resident() && envs.is_fresh());
  envs.step(pushes(0.75));
  EXPECT_FALSE(envs.is_fresh());
  envs.step(pushes(0.75));
  const Outcome last = envs.step(pushes(0.75));
  EXPECT_TRUE(close(last.next_observations, {2.25, 3.25}));
  EXPECT_TRUE(close(last.truncated, {1, 0}));
  EXPECT_TRUE(close(last.terminated, {0, 1}));
  EXPECT_TRUE(close(envs.observations(), {0, 1}));
  envs.step(pushes(2));
  EXPECT_TRUE(close(envs.observations(), {2, 1}));

  const auto [count, total_return, total_length] = envs.take_episodes();
  EXPECT_EQ(std::pair(count, total_length), std::pair(int64_t{3}, 7.0));
  EXPECT_EQ(-total_return, (0.5625 + 2.25 + 5.0625) + (3.0625 + 6.25 + 10.5625) + 9);
  EXPECT_EQ(envs.take_episodes().count, 0);
}

TEST(TensorEnvs, KeepATaskThroughLaterEpisodesAndOnlyInItsRow) {
  Envs envs = drifts().make(2, {.device = device()});
  envs.step(pushes(0.25));
  envs.start_tasks(std::vector<TaskAssignment>{{0, {-0.5}}});
  EXPECT_TRUE(close(envs.observations(), {0, 1.25}));
  for (int step = 0; step < 4; ++step) envs.step(pushes(0));
  EXPECT_TRUE(close(envs.observations(), {-0.5, 1}));
  EXPECT_EQ(envs.take_episodes().total_return, -(0.25 + 1 + 2.25) - 3 * 1.5625);
}

TEST(TensorEnvs, GoOnExactlyFromWhatTheySaved) {
  Envs first = drifts(with_gusts).make(3, {.seed = 1, .device = device()}),
       second = drifts(with_gusts).make(3, {.seed = 2, .device = device()});
  first.start_tasks(std::vector<TaskAssignment>{{1, {-0.5}}});
  for (int step = 0; step < 4; ++step) first.step(pushes(0.3, 3));
  ASSERT_TRUE(second.restore(first.save()));
  for (int step = 0; step < 5; ++step)
    EXPECT_TRUE(same_bits(first.step(pushes(0.1, 3)).rewards, second.step(pushes(0.1, 3)).rewards));
  for (const auto& [name, value] : first.save()) EXPECT_TRUE(same_bits(value, second.save()[name])) << name;
}

TEST(TensorEnvs, NameTheMemberAndTheOpAtFault) {
  const auto refuses = [](const std::function<Tensor(const Tensor&)>& change,
                          std::initializer_list<std::string_view> words) {
    const auto spoil = [&](TensorStep step, Generator&) {
      step.rewards = change(step.rewards);
      return step;
    };
    return throws([&] { drifts(spoil).make(2, {.device = device()}).step(pushes(1)); }, words);
  };
  EXPECT_TRUE(refuses([](const Tensor& x) { return exp(expand_dims(x, 1)); },
                      {"environment's step", "the reward must be float32[2]", "exp gives float32[2, 1]"}));
  EXPECT_TRUE(
      refuses([](const Tensor& x) { return x * sum(x).item(); }, {"environment's step", "result of"}));
  EXPECT_TRUE(
      refuses([](const Tensor& x) { return log(x); }, {"reward from the environment's step", "log(-1)"}));
  EXPECT_TRUE(
      refuses([](const Tensor& x) { return x + mean(x); }, {"step", "reward depends on the other rows"}));
  EXPECT_TRUE(refuses([](const Tensor& x) { return x + 0 * min(x); }, {"step", "max gives", "other rows"}));
  EXPECT_TRUE(refuses([calls = 0](const Tensor& x) mutable { return x + ++calls; }, {"step", "each time"}));
  EXPECT_TRUE(refuses([](const Tensor& x) { return x.requires_grad(); }, {"step", "would cut"}));
  Generator own(0);
  EXPECT_TRUE(refuses([&](const Tensor& x) { return x + own.normal({2}); }, {"step", "draw only from"}));
}

TEST(TensorEnvs, FollowAndSaveAVariableThatTheyRead) {
  const Variable scale(tensor(1.0F));
  const EnvironmentType scaled = drifts([&](TensorStep step, Generator&) {
    step.rewards = scale * step.rewards;
    return step;
  });
  if (!on_host()) {
    EXPECT_TRUE(throws<InputError>([&] { scaled.make(2, {.device = device()}); }, {"only on the CPU"}));
    return;
  }
  Envs envs = scaled.make(2);
  const Tensors saved = envs.save();
  EXPECT_TRUE(close(envs.step(pushes(0)).rewards, {0, -1}));
  scale.assign(tensor(3.0F));
  EXPECT_TRUE(close(envs.step(pushes(0)).rewards, {0, -3}));
  EXPECT_TRUE(envs.restore(saved));
  EXPECT_EQ(scale.read().item(), 1);
}

/// A linear actor with no noise to speak of, and a linear critic.
ShacOptions plain_shac(int64_t horizon) {
  return {.hidden = {},
          .envs = 3,
          .horizon = horizon,
          .gamma = 0.9,
          .initial_std = 1e-12,
          .entropy_weight = 0,
          .normalize_observations = false,
          .device = device()};
}

TEST(Shac, MaximisesDiscountedRewardsAndBootstrapsOnlyWhereAnEpisodeIsCutShort) {
  constexpr double kGain = 0.1, kBias = 0.2, kSlope = -0.7, kOffset = 0.4;
  for (const int64_t horizon : {2, 3, 0}) {
    Shac shac(drifts(), plain_shac(horizon));
    shac.set_progress(0);
    const Variables learned = shac.learned();
    for (const auto& [name, value] : std::map<std::string, double>{{"actor.0.weight", kGain},
                                                                   {"actor.0.bias", kBias},
                                                                   {"critic.0.weight", kSlope},
                                                                   {"critic.0.bias", kOffset}}) {
      if (learned.contains(name)) learned[name].assign(full_like(learned[name], value));
    }
    shac.collect(1);
    const std::vector<double> starts = values(shac.envs().observations()),
                              lengths = values(shac.envs().save()["lengths"]);
    const double scale = std::min(learned["return_normalizer.scale"].item(),
                                  10 / std::abs(learned["return_normalizer.shift"].item()));

    const int64_t steps = horizon > 0 ? horizon : 3;
    double total = 0;
    for (size_t row = 0; row < 3; ++row) {
      double x = starts[row], length = lengths[row], discount = 1;
      for (int64_t step = 1; step <= steps; ++step) {
        x += 2 * std::tanh(kGain * x + kBias);
        total -= discount * scale * x * x;
        discount *= 0.9;
        const bool terminates = x > 2.5, is_truncated = ++length == 3;
        if (horizon > 0 && !terminates && (is_truncated || step == steps))
          total += discount * (kSlope * x + kOffset);
        if (!terminates && !is_truncated) continue;
        if (horizon == 0) break;
        std::tie(x, length, discount) = std::tuple(static_cast<double>(row), 0, 1);
      }
    }
    const Loss loss = shac.losses()[0];
    EXPECT_TRUE(
        close(loss.terms(loss.weights)["actor_loss"], {-total / 3 / static_cast<double>(steps)}, 1e-5))
        << horizon;
  }
}

TEST(Shac, HasRightDerivativesThroughASimulatorThatDrawsFloats) {
  ShacOptions options = plain_shac(2);
  options.hidden = {3};
  options.initial_std = 0.3;
  options.entropy_weight = 0.1;
  options.normalize_observations = true;
  Shac shac(drifts(with_gusts), options);
  shac.set_progress(0);
  shac.collect(1);
  shac.update();
  shac.collect(1);
  for (const Loss& loss : shac.losses()) {
    const Gradcheck check = gradcheck([&](const Tensors& weights) { return loss.terms(weights)[loss.name]; },
                                      loss.weights, {.order = on_host() ? 3 : 1});
    EXPECT_TRUE(check.passed()) << check;
  }
}

}  // namespace
}  // namespace pullback::test
