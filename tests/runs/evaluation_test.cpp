#include <pullback/algos/evaluate_several.h>
#include <pullback/algos/ppo.h>
#include <pullback/engine/tensor_file.h>
#include <pullback/runs/report/curves.h>
#include <pullback/runs/seeds.h>
#include <pullback/tests/runs/random_policy.h>
#include <pullback/tests/runs/scratch.h>
#include <pullback/tests/runs/short_run.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

using RunsEvaluation = InScratchFolder;

struct Census {
  int64_t made = 0, steps = 0;
};

/// Pays its action, for one to five steps. Its episodes depend on how many there have been.
struct Wages {
  Census* census;
  int64_t left = 0, episodes = 0;

  static Spec spec() { return {.observation = Box(1), .action = Box(1, -1, 1), .resume = Resume::restart}; }
  void reset(Rng& rng, Out observation) {
    left = 1 + rng.integer(5);
    observation[0] = static_cast<float>(++episodes % 3);
  }
  Step step(In action, Rng&, Out observation) {
    ++census->steps;
    observation[0] = 0;
    return {action[0], --left == 0};
  }
};

EnvironmentType wages(Census& census) {
  return environment([&census] {
    ++census.made;
    return Wages{&census};
  });
}

Policy asking(float wage) { return PlainPolicy{{{{0}, {wage}}}, Activation::relu, Box(1, -1, 1)}.policy(); }

TEST(EvaluateSeveral, EachPolicyGetsItsOwnEpisodesWithinTheBudget) {
  const std::vector<Policy> policies{asking(1), asking(-0.5), asking(0.25)};
  for (uint64_t seed = 0; seed < 60; ++seed) {
    Census census;
    Envs envs = wages(census).make(1 + static_cast<int64_t>(seed % 4));
    const int64_t budget = seed < 4 ? 1000 : static_cast<int64_t>(seed);
    const std::vector<Evaluation> scores = evaluate_several(policies, envs, {4, seed, budget, 3});
    EXPECT_LE(census.steps, budget);
    for (size_t i = 0; i < 3; ++i) {
      EXPECT_NEAR(scores[i].mean_return, (std::array{1.0, -0.5, 0.25}[i]) * scores[i].mean_length, 1e-9);
      EXPECT_TRUE(seed < 4 ? scores[i].episodes == 4 : scores[i].episodes <= 4) << seed;
    }
  }
}

struct Trained {
  Census census;
  Progress progress;
  report::Curves scores;

  Trained(const char* folder, EvaluationOptions evaluation,
          const std::function<void(Ppo&, const Progress&)>& meddle = {}) {
    evaluation.environment = wages(census);
    Envs envs = evaluation.environment.make(2, {.seed = 1});
    Ppo ppo(envs.spec(), {.hidden = {4}, .rollout = 200, .epochs = 2, .batch = 100, .lr = 0.01});
    progress = train(ppo, envs,
                     {.steps = 8000,
                      .out = folder,
                      .log_every = 1,
                      .guards = false,
                      .report = false,
                      .evaluation = evaluation,
                      .on_progress = [&](const Progress& now) {
                        if (meddle) meddle(ppo, now);
                      }});
    if (exists(evaluation_path(folder))) scores = report::read_curves(evaluation_path(folder), 10'000);
  }
};

TEST_F(RunsEvaluation, ByDefaultItOpensNothingTakesATwentiethAndChangesNoBit) {
  const Trained without("without", {}), with("with", {.episodes = 10});
  EXPECT_EQ(with.census.made, 2);
  EXPECT_LE(with.census.steps - without.census.steps, 8000 / 20);
  ASSERT_EQ(with.scores.steps.size(), 10);
  EXPECT_EQ(with.scores.steps[0], 800);
  EXPECT_NEAR(with.scores.find("return")->values.back(), with.scores.find("length")->values.back(), 0.3);
  for (const char* file : {"metrics.csv", "checkpoint.safetensors"})
    EXPECT_EQ(contents(text("with/", file)), contents(text("without/", file))) << file;
  EXPECT_FALSE(exists(unscored_path("with")));
}

TEST_F(RunsEvaluation, AskedToScoreAtOnceItOpensOneMoreAndChangesNoWeight) {
  const Trained without("without", {}), live("live", {.episodes = 3, .every = 2000});
  EXPECT_EQ(live.census.made, 3);
  EXPECT_EQ(live.scores.steps, std::vector<double>({2000, 4000, 6000, 8000}));
  EXPECT_EQ(contents("live/metrics.csv"), contents("without/metrics.csv"));
}

TEST_F(RunsEvaluation, AClearlyBetterPolicyOverrulesTheLast) {
  // Training's own returns never see this.
  const auto spoil = [](Ppo& ppo, const Progress& now) {
    if (now.steps == 7600) ppo.weights()["actor.1.bias"].assign(full({1}, -100));
  };
  const Trained spoiled("run", {.episodes = 20}, spoil);
  const Tensor start = tensor({0.0F});
  EXPECT_EQ(Policy::load("run")(start).item(), -1);
  EXPECT_GT(Policy::load("run/best.safetensors")(start).item(), 0.5);
}

TEST_F(RunsEvaluation, ARunStopsAtItsTargetAndStaysStopped) {
  Config config = short_run("ppo", "CartPole-v1");
  config.set_all({"stop_return=5", "eval_every=100"});
  const Progress progress = start_run(config, "run", {}, {}).progress;
  EXPECT_TRUE(progress.finished());
  EXPECT_EQ(progress.steps, 128);
  const std::string checkpoint = contents("run/checkpoint.safetensors");
  EXPECT_TRUE(resume_run(run_config("run"), "run", {}).progress.finished());
  EXPECT_EQ(contents("run/checkpoint.safetensors"), checkpoint);
}

TEST_F(RunsEvaluation, AnInterruptedRunGetsTheSameScores) {
  Config config = short_run("ppo", "CartPole-v1");
  config.set_all({"steps=20000", "epochs=1", "batch=64"});
  start_run(config, "whole", {}, {});
  std::atomic<bool> stop = false;
  start_run(config, "halves", {},
            {.on_progress = [&](const Progress& now) { stop = now.steps > 9000; }, .stop = &stop});
  EXPECT_TRUE(exists(unscored_path("halves")));
  resume_run(config, "halves", {});
  EXPECT_TRUE(same_run("whole", "halves"));
  EXPECT_GT(contents("whole/evaluation.csv").size(), 100);
  EXPECT_EQ(contents("whole/evaluation.csv"), contents("halves/evaluation.csv"));
  const std::vector<double> seconds =
      report::read_curves("halves/timing.csv", 10'000).find("seconds")->values;
  EXPECT_TRUE(std::ranges::is_sorted(seconds));
}

TEST_F(RunsEvaluation, ASweepsRunsAreThoseThatEachSettingGivesAlone) {
  const Grid grid{{"hidden", {"[4, 4]", "3"}}, {"gamma", {"0.5", "0.9"}}};
  resume_seeds(create_seeds(short_run("ppo"), 2, "sweep", {}, {}, grid), [](Config&) {}, {});
  EXPECT_EQ(seed_folders("sweep").size(), 8);
  Config alone = short_run("ppo");
  alone.set_all({"hidden=4,4", "gamma=0.9", "seed=1"});
  start_run(alone, "alone", {}, {});
  EXPECT_TRUE(same_run("alone", "sweep/hidden=4_4,gamma=0.9/seed-1"));

  const auto refuses = [](const Grid& wrong, const char* cause) {
    return throws<InputError>([&] { create_seeds(short_run("ppo"), 2, "wrong", {}, {}, wrong); }, {cause});
  };
  EXPECT_TRUE(refuses({{"gamma", {"0.5", "5e-1"}}}, "twice"));
  EXPECT_TRUE(refuses({{"gamma", {"0.5", "2"}}}, "gamma must be"));
  EXPECT_TRUE(refuses({{"seed", {"1"}}}, "as a count"));
  EXPECT_TRUE(refuses({{"gamma", std::vector<std::string>(501, "1")}}, "at most 1000"));
  EXPECT_TRUE(seed_folders("wrong").empty());
}

}  // namespace
}  // namespace pullback::test
