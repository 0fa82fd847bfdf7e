#include <set>

#include <pullback/algos/maml/baseline.h>
#include <pullback/envs/built_in.h>
#include <pullback/envs/classic/bandit.h>
#include <pullback/tests/maml/families.h>

namespace pullback::test {
namespace {

/// Earns 1 at each step, and ends by chance. It observes the number of the step.
struct Dwindling {
  float count = 0;

  static Spec spec() {
    return {.observation = Box(1), .action = Box(1), .max_steps = 30, .task = Box(1, 0, 1)};
  }
  static void set_task(In) {}
  void reset(Rng&, Out observation) { observation[0] = count = 1; }
  Step step(In, Rng& rng, Out observation) {
    observation[0] = ++count;
    return {1, rng.uniform() < 0.2};
  }
};

TEST(Trajectories, HoldEachEnvironmentsFirstEpisodeAndThenZeros) {
  const Maml maml(environment([] { return Dwindling{}; }),
                  small({.gamma = 0.5, .linear_baseline = false, .normalize_advantages = false}));
  for (const Trajectories& batch : maml.sample_batches(4)) {
    const Tensor real = batch.step_weights > 0;
    const std::vector<double> lengths = values(sum(real, 0));
    EXPECT_GT(std::set(lengths.begin(), lengths.end()).size(), 1);
    std::vector<double> observations, advantages;
    for (int t = 0; t < 30; ++t) {
      for (const double length : lengths) {
        observations.push_back(t < length ? t + 1 : 0);
        advantages.push_back(t < length ? 2 - 2 * std::pow(0.5, length - t) : 0);
      }
    }
    EXPECT_TRUE(close(batch.observations, observations));
    EXPECT_TRUE(close(batch.advantages, advantages, 1e-6));
    EXPECT_TRUE(close(sum(batch.step_weights), {1}, 1e-6));
    // A mean over steps is a mean over episodes, divided by their mean length.
    EXPECT_TRUE(
        close(batch.excess_return, {mean(batch.advantages[0]).item() / mean(reals(lengths)).item()}, 1e-6));
  }
}

TEST(Trajectories, ThatAreCutShortKeepTheValueOfWhereTheyWere) {
  /// Earns its lasting level at each step, until it is truncated by chance.
  struct Interrupted {
    float level = 0;

    static Spec spec() {
      return {.observation = Box(1), .action = Box(1), .max_steps = 6, .task = Box(1, 0, 1)};
    }
    static void set_task(In) {}
    void reset(Rng& rng, Out observation) { observation[0] = level = static_cast<float>(rng.uniform(-3, 3)); }
    Step step(In, Rng& rng, Out observation) const {
      observation[0] = level;
      return {.reward = level, .truncated = rng.uniform() < 0.3};
    }
  };
  const Maml maml(environment([] { return Interrupted{}; }),
                  small({.gamma = 0.9, .linear_baseline = false, .normalize_advantages = false}));
  for (const Trajectories& batch : maml.sample_batches(4)) {
    EXPECT_LT(sum(batch.step_weights > 0).item(), 6 * 8);
    const Tensor levels = reshape(batch.observations, {6, 8})[0];
    EXPECT_TRUE(all_close(batch.advantages[0], levels * (1 - std::pow(0.9, 6)) / (1 - 0.9), 1e-3));
  }
}

TEST(LinearBaseline, DoesNotExplainAwayABatchWithFewerRowsThanElements) {
  Generator generator(1, "", device());
  const Tensor noise = generator.normal({50, 20});
  const Tensor fitted = LinearFit(generator.normal({1000, 600}), noise, noise < 99).values();
  EXPECT_GT(variance(noise - fitted).item(), 0.7);
}

TEST(Trajectories, AreStandardisedOverTheirRealSteps) {
  const Trajectories batch = Maml(lines(), small()).sample_batches(1)[0];
  EXPECT_TRUE(close(sum(batch.step_weights * batch.advantages), {0}, 1e-6));
  EXPECT_TRUE(close(sum(batch.step_weights * square(batch.advantages)), {1}, 1e-2));
}

TEST(Trajectories, CarryNoSignalWhereEveryEpisodeEarnsTheSame) {
  struct Indifferent : Line {
    Step step(In move, Rng& rng, Out observation) {
      return Line::step(move, rng, observation), Step{1000, true};
    }
  };
  const Trajectories batch = Maml(environment([] { return Indifferent{}; }), small()).sample_batches(1)[0];
  EXPECT_LT(max(abs(batch.advantages)).item(), 0.1);
  EXPECT_LE(std::abs(batch.excess_return.item()), 1);
}

TEST(LinearBaseline, RecoversItsOwnFeaturesAndIgnoresPadding) {
  Generator generator(1, "baseline", device());
  const Tensor observations = generator.normal({100, 3, 2}, DType::float64),
               real = generator.uniform({100, 3}) < 0.8;
  const Tensor u = reshape(arange(100, DType::float64, device()), {100, 1}) / 100;
  const Tensor returns =
      2 - u * u * u + sum(reals({1, -3}) * observations + reals({0.5, 2}) * square(observations), -1);
  EXPECT_TRUE(all_close(
      LinearFit(reshape(observations, {returns.count(), -1}), where(real, returns, 1e9), real).values(),
      where(real, returns, 0), 1e-3));
}

TEST(LinearBaseline, SurvivesFeaturesThatRepeatOneAnother) {
  const Tensor returns = reals({1, 2, 6}, {1, 3});
  EXPECT_TRUE(close(LinearFit(full({3, 40}, 10, DType::float64, device()), returns, returns > 0).values(),
                    {3, 3, 3}, 1e-6));
}

TEST(TaskSplit, DealsChoicesWithoutRepeatsAndKeepsTheLastOnesOut) {
  const detail::TaskSplit split(Discrete(50), 0.2);
  for (uint64_t seed = 0; seed < 20; ++seed) {
    const std::vector<Task> training = split.training(40, seed), unseen = split.held_out(10, seed);
    const std::set<Task> trained(training.begin(), training.end()), tested(unseen.begin(), unseen.end());
    EXPECT_EQ(trained.size(), 40);
    EXPECT_EQ(tested.size(), 10);
    EXPECT_LT(*trained.rbegin(), *tested.begin());
  }
  EXPECT_TRUE(throws<InputError>([] { detail::TaskSplit(Discrete(2), 0.2).held_out(1, 0); }, {"held_out"}));
}

TEST(TaskSplit, StratifiesChoicesAndGivesEachTheSameChance) {
  constexpr int kDraws = 4000, kChoices = 12;
  const detail::TaskSplit split(Discrete(kChoices), 0);
  for (const int count : {1, 3, 5, 12, 29}) {
    std::vector<double> drawn(kChoices);
    for (uint64_t seed = 0; seed < kDraws; ++seed) {
      const std::vector<Task> tasks = split.training(count, seed);
      for (int i = 0; i < count; ++i) {
        const auto choice = static_cast<int>(tasks[i][0]);
        drawn[choice] += 1.0 / kDraws;
        ASSERT_TRUE(count != 3 || choice / 4 == i);
        ASSERT_LE(std::ranges::count(tasks, tasks[i]), (count - 1) / kChoices + 1);
      }
    }
    for (const double share : drawn) EXPECT_NEAR(share, static_cast<double>(count) / kChoices, 0.035);
  }
}

TEST(TaskSplit, DrawsFromABoxUniformlyOnSeparateStreams) {
  const detail::TaskSplit split(Box({2, -1}, {4, 0}), 0.2);
  std::vector<Tensor> rows;
  for (const Task& task : split.training(2000, 1)) rows.push_back(tensor(task));
  EXPECT_TRUE(close(mean(stack(rows, 0), 0), {3, -0.5}, 0.03));
  EXPECT_TRUE(close(variance(stack(rows, 0), 0), {4.0 / 12, 1.0 / 12}, 0.03));
  EXPECT_NE(split.training(1, 1), split.held_out(1, 1));
}

TEST(Navigation, MovesAtMostATenthAndEndsAtTheGoal) {
  Envs batch = built_in_environment("Navigation2D").make(1, {.seed = 1, .device = device()});
  batch.start_tasks(std::vector<TaskAssignment>{{0, {0.15F, -0.3F}}});
  const auto move = [&](float x, float y) { return batch.step(tensor({x, y}, {1, 2}, device())); };
  EXPECT_TRUE(batch.is_fresh());
  EXPECT_TRUE(close(move(5, -1).rewards, {-std::hypot(0.05, 0.2)}, 1e-6));
  EXPECT_TRUE(close(move(0.5, -1).terminated, {0}));
  EXPECT_FALSE(batch.is_fresh());
  EXPECT_TRUE(close(move(0, -0.95F).terminated, {1}));
  EXPECT_TRUE(batch.is_fresh());
}

TEST(Bandit, PaysWithTheChanceOfItsArm) {
  Envs batch = environment([] { return Bandit{}; }).make(5, {.seed = 1});
  std::vector<TaskAssignment> assignments;
  for (int64_t arm = 0; arm < 5; ++arm) assignments.push_back({arm, {1, 0, 0.25F, 0.5F, 0.75F}});
  batch.start_tasks(assignments);
  Tensor total = zeros({5});
  for (int pull = 0; pull < 4000; ++pull)
    total = total + batch.step(reshape(arange(5, DType::float32), {5, 1})).rewards;
  EXPECT_TRUE(close(total / 4000, {1, 0, 0.25, 0.5, 0.75}, 0.03));
}

}  // namespace
}  // namespace pullback::test
