#include <numbers>

#include <pullback/envs/built_in.h>
#include <pullback/envs/classic/acrobot.h>
#include <pullback/envs/classic/cart_pole.h>
#include <pullback/envs/classic/mountain_car.h>
#include <pullback/envs/classic/pendulum.h>
#include <pullback/tests/envs/recordings.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

/// Keeps the state that it was made with, because Gymnasium draws its first states from another generator.
template <class Environment>
struct Placed : Environment {
  static void reset(Rng&, Out observation) { std::ranges::fill(observation, 0); }
};

/// Plays the recorded actions open loop, so an error anywhere grows.
template <class Environment>
void expect_same_episode(const Environment& start, const Recording& recording) {
  constexpr double kLastPlace = 1.2e-7;
  Envs batch = envs([&] { return Placed<Environment>{start}; }, 1);
  for (const std::vector<double>& step : recording.steps) {
    SCOPED_TRACE(text("step ", &step - recording.steps.data()));
    const Outcome& outcome = batch.step(full({1, 1}, step[0]));
    ASSERT_TRUE(close(outcome.rewards, {step[1]}, kLastPlace));
    ASSERT_EQ(outcome.terminated.item(), step[2]);
    ASSERT_EQ(outcome.truncated.item(), step[3]);
    ASSERT_TRUE(close(outcome.next_observations, {step.begin() + 4, step.end()}, kLastPlace));
  }
  EXPECT_EQ(batch.take_episodes().count, 1);
}

/// Each column must be spread evenly over plus and minus its bound.
void expect_uniform(const Tensor& samples, const Tensor& bounds) {
  const Tensor unit = samples / bounds;
  const auto each = [&](double value) { return std::vector<double>(bounds.count(), value); };
  EXPECT_TRUE(close(max(unit, 0), each(1), 0.005));
  EXPECT_TRUE(close(min(unit, 0), each(-1), 0.005));
  EXPECT_TRUE(close(mean(square(unit), 0), each(1.0 / 3), 0.015));  // Five standard errors of 10,000
}

TEST(Pendulum, MatchesGymnasiumStepForStep) {
  const std::vector<Recording> recordings = recordings_of("Pendulum-v1");
  ASSERT_EQ(recordings.size(), 2);
  for (const Recording& recording : recordings)
    expect_same_episode(Pendulum(recording.state[0], recording.state[1]), recording);
}

TEST(CartPole, MatchesGymnasiumStepForStep) {
  const std::vector<Recording> recordings = recordings_of("CartPole-v1");
  ASSERT_EQ(recordings.size(), 4);
  for (const Recording& recording : recordings) {
    const std::vector<double>& state = recording.state;
    expect_same_episode(CartPole{state[0], state[1], state[2], state[3]}, recording);
  }
}

TEST(Acrobot, MatchesGymnasiumStepForStep) {
  const std::vector<Recording> recordings = recordings_of("Acrobot-v1");
  ASSERT_EQ(recordings.size(), 3);
  for (const Recording& recording : recordings) {
    const std::vector<double>& state = recording.state;
    expect_same_episode(Acrobot({state[0], state[1], state[2], state[3]}), recording);
  }
}

TEST(MountainCarContinuous, MatchesGymnasiumStepForStep) {
  const std::vector<Recording> recordings = recordings_of("MountainCarContinuous-v0");
  ASSERT_EQ(recordings.size(), 3);
  for (const Recording& recording : recordings) {
    const std::vector<float> state(recording.state.begin(), recording.state.end());
    expect_same_episode(MountainCarContinuous{state[0], state[1]}, recording);
  }
}

TEST(BuiltInEnvironments, RunOutOfTimeWhenLeftIdle) {
  for (const auto& [name, idle, limit] :
       {std::tuple{"Acrobot-v1", 1, 500}, {"MountainCarContinuous-v0", 0, 999}}) {
    Envs batch = built_in_environment(name).make(1, {.seed = 1});
    const Tensor action = full({1, 1}, idle);
    for (int step = 1; step <= limit; ++step)
      ASSERT_EQ(batch.step(action).truncated.item(), step == limit) << name;
  }
}

TEST(Pendulum, StartsAtAnyAngleWithASpeedUpToOne) {
  const std::vector<double> rows =
      values(built_in_environment("Pendulum-v1").make(10'000, {.seed = 1}).observations());
  std::vector<double> states;
  for (size_t i = 0; i < rows.size(); i += 3)
    states.insert(states.end(), {std::atan2(rows[i + 1], rows[i]), rows[i + 2]});
  expect_uniform(tensor(states, {10'000, 2}), tensor({std::numbers::pi, 1.0}));
}

TEST(CartPole, StartsNearlyAtRest) {
  expect_uniform(built_in_environment("CartPole-v1").make(10'000, {.seed = 1}).observations(),
                 full({4}, 0.05));
}

TEST(Acrobot, StartsHangingNearlyAtRest) {
  const Tensor first = built_in_environment("Acrobot-v1").make(10'000, {.seed = 1}).observations();
  for (const int64_t sine : {1, 3}) expect_uniform(slice(first, 1, sine, sine + 1), full({1}, std::sin(0.1)));
  expect_uniform(slice(first, 1, 4, 6), full({2}, 0.1));
}

TEST(MountainCarContinuous, StartsAtRestInTheValley) {
  const Tensor first =
      built_in_environment("MountainCarContinuous-v0").make(10'000, {.seed = 1}).observations();
  expect_uniform(slice(first, 1, 0, 1) + 0.5, full({1}, 0.1));
  EXPECT_TRUE(identical(slice(first, 1, 1, 2), zeros({10'000, 1})));
}

TEST(BuiltInEnvironments, SayWhatToLinkForTheWalker) {
  EXPECT_TRUE(throws<InputError>([] { built_in_environment("BipedalWalker-v3").make(1, {.seed = 1}); },
                                 {"link pullback::walker"}));
}

TEST(BuiltInEnvironments, AreFoundInAnyLetterCaseOrSuggested) {
  EXPECT_EQ(built_in_environment("cartpole-V1").name, "CartPole-v1");
  EXPECT_TRUE(throws<InputError>([] { built_in_environment("Pendulum"); }, {"did you mean 'Pendulum-v1'"}));
}

}  // namespace
}  // namespace pullback::test
