#include <pullback/algos/ppo.h>
#include <pullback/runs/checkpoint.h>
#include <pullback/runs/evaluate.h>
#include <pullback/runs/train.h>
#include <pullback/tests/envs/scripted.h>
#include <pullback/tests/runs/scratch.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

using Train = InScratchFolder;

Policy idle_policy() {
  return Policy({.layers = {{{0}, {0}}}, .activation = Activation::tanh, .action = Box(1, -1, 1)});
}

/// A user's own agent, which updates every second step and reports the progress that it was last told.
class IdleAgent final : public Agent {
 public:
  Tensor act(const Tensor& observations) override { return zeros_like(observations); }
  void observe(const Outcome&) override { ++seen_; }
  bool ready() const override { return seen_ % 2 == 0; }
  void update() override { weight_.assign(weight_ + gain); }
  void set_progress(double progress) override { progress_ = progress; }
  int64_t updates() const override { return seen_ / 2; }
  std::vector<Metric> take_metrics() override { return {{"progress", progress_}, {"=a,\"b\"", NAN}}; }
  Variables learned() const override { return {{"weight", weight_}}; }
  Variables state() const override { return learned(); }
  Policy policy() const override { return idle_policy(); }

  double gain = 1;

 private:
  int64_t seen_ = 0;
  double progress_ = 0;
  Variable weight_{tensor(0.0)};
};

int64_t saved_steps() { return Checkpoint::load("run").run["steps"].to_vector<int64_t>()[0]; }

TEST_F(Train, WritesOneRowForEachStretchAndRoundsStepsUp) {
  Envs counters = scripted(
      5, [](int count, Out, Step& step) { step.reward = count; }, 2);
  IdleAgent agent;
  const Progress progress = train(agent, counters, {.steps = 25, .out = "run", .log_every = 8});
  EXPECT_EQ(contents("run/metrics.csv"),
            "steps,updates,episodes,return,length,progress,\"'=a,\"\"b\"\"\"\n"
            "8,2,0,,,0.16,\n"
            "16,4,2,15,5,0.48,\n"
            "24,6,2,15,5,0.8,\n"
            "28,7,0,,,0.96,\n");
  EXPECT_EQ(progress.steps, 28);
  EXPECT_EQ(progress.updates, 7);
  EXPECT_EQ(progress.mean_return, 15);
  EXPECT_EQ(saved_steps(), 28);
  EXPECT_TRUE(throws<InputError>([&] { train(agent, counters, {.out = "run"}); }, {"already holds a run"}));
}

TEST_F(Train, WritesNothingWithoutAFolderAndCountsPast32Bits) {
  Envs counters = scripted(5);
  IdleAgent agent;
  const std::atomic<bool> stop = true;
  const Progress progress = train(agent, counters, {.steps = (int64_t{1} << 32) + 1, .stop = &stop});
  EXPECT_EQ(progress.steps, 2);
  EXPECT_FALSE(progress.finished());
  EXPECT_TRUE(std::filesystem::is_empty("."));
}

TEST_F(Train, ANonFiniteObservationStopsTheRunAndLeavesTheLastCheckpoint) {
  Envs counters =
      scripted(0, [](int count, Out observation, Step&) { observation[0] = count == 6 ? NAN : 0; });
  IdleAgent agent;
  EXPECT_TRUE(throws<NonFiniteError>(
      [&] { train(agent, counters, {.out = "run", .checkpoint_seconds = 0}); },
      {"after 4 steps", "observation of environment 0 at step 6", "step 4 is intact"}));
  EXPECT_EQ(saved_steps(), 4);
}

TEST_F(Train, ANonFiniteLossNamesItsTermAndItsOpAndLeavesTheLastCheckpoint) {
  Envs counters = scripted(0, [](int count, Out, Step& step) { step.reward = count == 10 ? 1e30 : 1; });
  Ppo ppo(counters.spec(), {.hidden = {4}, .rollout = 4, .normalize_rewards = false});
  EXPECT_TRUE(
      throws<NonFiniteError>([&] { train(ppo, counters, {.out = "run", .checkpoint_seconds = 0}); },
                             {"after 12 steps", "value_loss", "arises in multiply", "step 8 is intact"}));
  for (const auto& [name, weight] : ppo.weights())
    EXPECT_TRUE(identical(Checkpoint::load("run").agent[name], weight)) << name;
}

TEST_F(Train, NonFiniteWeightsAreNeverSaved) {
  Envs counters = scripted(0);
  IdleAgent agent;
  agent.gain = 1e308;
  EXPECT_TRUE(throws<NonFiniteError>([&] { train(agent, counters, {.out = "run", .checkpoint_seconds = 0}); },
                                     {"after 4 steps", "'weight'", "step 2 is intact"}));
  EXPECT_EQ(saved_steps(), 2);
}

TEST(Evaluate, DoesNotFavourShortEpisodes) {
  // The first environment's episodes last 1 step and the second's 9. They play 3 and 2 of them.
  int made = 0;
  const auto make = [&] {
    return Scripted{0, [length = made++ == 0 ? 1 : 9](int count, Out, Step& step) {
                      step = {2, count == length};
                    }};
  };
  const Evaluation result = evaluate(idle_policy(), envs(make, 2), 5);
  EXPECT_EQ(result.episodes, 5);
  EXPECT_NEAR(result.mean_length, 4.2, 1e-12);
  EXPECT_NEAR(result.mean_return, 8.4, 1e-12);
  EXPECT_NEAR(result.return_std, 16 * std::sqrt(0.6 * 0.4), 1e-12);
  EXPECT_TRUE(throws<InputError>([] { evaluate(idle_policy(), scripted(1), 0); }, {"at least 1"}));
}

}  // namespace
}  // namespace pullback::test
