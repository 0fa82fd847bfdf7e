#include <pullback/algos/evaluate.h>
#include <pullback/algos/ppo.h>
#include <pullback/engine/support/names.h>
#include <pullback/runs/files/checkpoint.h>
#include <pullback/runs/files/metrics_file.h>
#include <pullback/runs/train.h>
#include <pullback/tests/envs/scripted.h>
#include <pullback/tests/runs/random_policy.h>
#include <pullback/tests/runs/scratch.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

using Train = InScratchFolder;

Policy idle_policy() { return PlainPolicy{{{{0}, {0}}}, Activation::tanh, Box(1, -1, 1)}.policy(); }

/// A user's own agent, which updates every second step and reports the progress that it was last told.
class IdleAgent : public Agent {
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
  remove(checkpoint_path("run"));
  EXPECT_TRUE(
      throws<InputError>([&] { train(agent, counters, {.out = "run", .resume = true}); }, {"metrics.csv"}));
}

TEST_F(Train, WarnsIfNoEpisodeEndedOrNoneEarnedAnything) {
  const auto warnings = [](int length, double reward) {
    Envs envs = scripted(
        length, [=](int, Out, Step& step) { step.reward = reward; }, 2);
    IdleAgent agent;
    return join(train(agent, envs, {.steps = 4000}).warnings);
  };
  EXPECT_EQ(warnings(5, 1), "");
  EXPECT_TRUE(warnings(5, 0).starts_with("all 800 episodes returned 0"));
  EXPECT_TRUE(warnings(0, 1).starts_with("no episode has ended"));
}

TEST_F(Train, KeepsEveryHeadingOneCellOfText) {
  const std::vector<Metric> metrics{{"plain é", -1}, {" =1", 2},  {"@a", 3},    {"+a", 4},
                                    {"-a", 5},       {"a;=b", 6}, {"a\n7,b", 7}};
  MetricsFile("metrics.csv", 0).append({{"steps", 8}}, metrics);
  MetricsFile again("metrics.csv", 8);
  EXPECT_EQ(again.rows(), 1);
  again.append({{"steps", 9}}, metrics);
  EXPECT_EQ(contents("metrics.csv"),
            "steps,plain é,\"' =1\",\"'@a\",\"'+a\",\"'-a\",\"a;=b\",\"a\n7,b\"\n"
            "8,-1,2,3,4,5,6,7\n9,-1,2,3,4,5,6,7\n");
  EXPECT_TRUE(throws([&] { again.append({{"steps", 10}}, {}); }, {"must keep their names"}));
}

TEST_F(Train, HoldsItsFolderAndShowsEachRowAtOnce) {
  Envs counters = scripted(5), others = scripted(5);
  IdleAgent agent, other;
  int rows = 0;
  const auto look = [&](const Progress& progress) {
    EXPECT_EQ(std::ranges::count(contents("run/metrics.csv"), '\n'), 1 + ++rows);
    EXPECT_EQ(progress.metrics.at(2).name, "progress");
    EXPECT_TRUE(
        throws<InputError>([&] { train(other, others, {.out = "run", .resume = true}); }, {"run is locked"}));
  };
  train(agent, counters, {.steps = 4, .out = "run", .log_every = 1, .on_progress = look});
  EXPECT_EQ(rows, 2);
  EXPECT_EQ(train(other, others, {.steps = 6, .out = "run", .resume = true}).resumed_steps, 4);
}

/// Each collection is `steps` long, and is ten episodes that earn the next of `returns`. Its weight counts
/// its updates.
class Recited final : IdleAgent, public Algorithm {
 public:
  Recited(int64_t steps, std::vector<double> returns)
      : Algorithm(static_cast<Learner&>(*this), {}), steps_(steps), returns_(std::move(returns)) {}

  Collected collect(int64_t) override {
    const auto at = static_cast<size_t>(learned()["weight"].item());
    return {steps_, true, {10, 10 * returns_[at % returns_.size()], static_cast<double>(steps_)}};
  }
  Envs& envs() override { return envs_; }

 private:
  Envs envs_ = scripted(1);
  int64_t steps_;
  std::vector<double> returns_;
};

TEST_F(Train, KeepsThePolicyThatPlayedTheBestTwentyEpisodes) {
  // The pairs have means of 2, 5, 4, 5 and 0. The 9 is the best ten, and the 99 is not yet a pair.
  const std::vector<double> returns{1, 3, 6, 4, 9, -1, 5, 5, 0, 0, 99};
  for (const int64_t sitting : {11, 3, 1}) {
    const std::filesystem::path folder = text(sitting);
    for (int64_t done = 0; done < 11;) {
      done = std::min<int64_t>(done + sitting, 11);
      Recited algorithm(1000, returns);
      train(algorithm, {.steps = 1000 * done, .out = folder, .resume = true, .log_every = 1000 * sitting});
    }
    const Checkpoint best = Checkpoint::load(best_path(folder));
    EXPECT_EQ(best.run["score"].item(), 5);
    EXPECT_EQ(best.run["steps"].item(), 8000);
    // A run that finishes while it is doing well keeps its last update too.
    EXPECT_EQ(best.agent["weight"].item(), sitting == 1 ? 8 : 7);
  }

  Recited unscored(1000, returns);
  train(unscored, {.steps = 1000, .out = "brief"});
  EXPECT_EQ(Checkpoint::load(best_path("brief")).agent["weight"].item(), 1);
  EXPECT_TRUE(std::isnan(Checkpoint::load(best_path("brief")).run["score"].item()));
  write("brief/best.safetensors", "damaged");
  EXPECT_TRUE(throws<InputError>([&] { train(unscored, {.out = "brief", .resume = true}); },
                                 {"remove brief/best.safetensors"}));
}

TEST_F(Train, ResumesFromJustUnder31BitsAndEndsPast32) {
  constexpr int64_t kStride = (int64_t{1} << 31) - 1, kTotal = (int64_t{1} << 32) + 1000;
  const std::atomic<bool> stop = true;
  for (int sitting = 1; sitting <= 3; ++sitting) {
    Recited algorithm(kStride, {1});
    const Progress progress =
        train(algorithm, {.steps = kTotal, .out = "run", .resume = true, .stop = &stop});
    EXPECT_EQ(progress.steps, sitting * kStride);
    EXPECT_EQ(progress.finished(), sitting == 3);
  }
  EXPECT_TRUE(contents("run/metrics.csv")
                  .ends_with("\n2147483647,0,10,1,2.14748e+08,0,\n4294967294,0,10,1,2.14748e+08,0.5,\n"
                             "6442450941,0,10,1,2.14748e+08,1,\n"));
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

TEST(Evaluate, GivesUpOnAnEpisodeThatOutlastsMaxSteps) {
  const auto mean_length = [](int64_t limit) {
    const EnvironmentType type = environment([=] { return Scripted{limit}; });
    return evaluate(idle_policy(), type, {.episodes = 65, .max_steps = 5}).mean_length;
  };
  EXPECT_EQ(mean_length(5), 5);
  EXPECT_TRUE(throws<InputError>([&] { mean_length(6); }, {"has not ended after 5 steps", "max_steps"}));
}

TEST(OwnAgent, IsToldWhatItHasNotDefined) {
  const IdleAgent agent;
  EXPECT_TRUE(throws([&] { agent.values(zeros({1, 1})); }, {"define values()", "value_estimator"}));
}

TEST_F(Train, WarnsOnceOfAMetricThatAResumedTableHasNoColumnFor) {
  Envs counters = scripted(5);
  IdleAgent agent;
  train(agent, counters, {.steps = 2, .out = "run"});
  std::string table = contents("run/metrics.csv");
  write("run/metrics.csv", table.replace(table.find("progress"), 8, "old"));
  EXPECT_EQ(
      train(agent, counters, {.steps = 6, .out = "run", .resume = true, .log_every = 1}).warnings,
      std::vector<std::string>{"metrics.csv was begun without a column for progress, so that is left out"});
}

TEST_F(Train, AResumedTableKeepsItsColumns) {
  using Names = std::vector<std::string>;
  write("metrics.csv", "steps,\"a,b\",gone,c\r\n1,2,3,4\r\n");
  MetricsFile file("metrics.csv", 1);
  const std::vector<Metric> metrics{{"c", 5}, {"new", 6}, {"a,b", 7}};
  EXPECT_EQ(file.append({{"steps", 2}}, metrics), Names{"new"});
  EXPECT_EQ(file.append({{"steps", 3}}, metrics), Names{});
  EXPECT_TRUE(contents("metrics.csv").ends_with("4\r\n2,7,,5\n3,7,,5\n"));
}

}  // namespace
}  // namespace pullback::test
