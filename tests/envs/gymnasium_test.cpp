#include <fstream>
#include <numbers>

#include <pullback/envs/built_in.h>
#include <pullback/envs/cart_pole.h>
#include <pullback/envs/pendulum.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

struct Recording {
  std::vector<double> state;
  std::vector<std::vector<double>> steps;  ///< Action, reward, terminated, truncated, observation
};

std::vector<Recording> recordings_of(const std::string& name) {
  const auto numbers = [](const std::string& line) {
    std::istringstream in(line);
    return std::vector<double>(std::istream_iterator<double>(in), {});
  };
  std::vector<Recording> found;
  std::ifstream file(RECORDINGS);
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(name)) continue;
    found.push_back({numbers(line.substr(name.size())), {}});
    while (std::getline(file, line) && !line.empty()) found.back().steps.push_back(numbers(line));
  }
  return found;
}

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

TEST(Pendulum, StartsAtAnyAngleWithASpeedUpToOne) {
  const std::vector<double> rows = values(built_in_environment("Pendulum-v1").make(10'000, 1).observations());
  std::vector<double> states;
  for (size_t i = 0; i < rows.size(); i += 3)
    states.insert(states.end(), {std::atan2(rows[i + 1], rows[i]), rows[i + 2]});
  expect_uniform(tensor(states, {10'000, 2}), tensor({std::numbers::pi, 1.0}));
}

TEST(CartPole, StartsNearlyAtRest) {
  expect_uniform(built_in_environment("CartPole-v1").make(10'000, 1).observations(), full({4}, 0.05));
}

TEST(BuiltInEnvironments, AreFoundInAnyLetterCaseOrSuggested) {
  EXPECT_EQ(built_in_environment("cartpole-V1").name, "CartPole-v1");
  EXPECT_TRUE(throws<InputError>([] { built_in_environment("Pendulum"); }, {"did you mean 'Pendulum-v1'"}));
}

}  // namespace
}  // namespace pullback::test
