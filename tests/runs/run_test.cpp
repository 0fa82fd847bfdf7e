#include <pullback/envs/built_in.h>
#include <pullback/runs/checkpoint.h>
#include <pullback/runs/run.h>
#include <pullback/tests/runs/scratch.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

using Runs = InScratchFolder;

/// Six iterations of 128 steps, logged every second one.
Config brief(const std::vector<std::string>& settings = {}, const char* environment = "Pendulum-v1") {
  Config config("ppo", environment);
  for (const char* setting :
       {"steps=768", "envs=2", "rollout=64", "epochs=2", "batch=48", "hidden=8", "activation=tanh",
        "normalize_observations=true", "lr=[0.01, 0]", "log_every=256", "max_kl=0"}) {
    config.set(setting);
  }
  for (const std::string& setting : settings) config.set(setting);
  return config;
}

TEST_F(Runs, StoppedAfterEveryIterationEndAsAnUnbrokenOneDoes) {
  const std::atomic<bool> stop = true;
  for (const std::string environment : {"Pendulum-v1", "CartPole-v1"}) {
    const std::string broken = environment + "-broken";
    start_run(brief({}, environment.c_str()), environment, {}, {});
    start_run(brief({}, environment.c_str()), broken, {}, {.stop = &stop});
    for (int iteration = 2; iteration <= 6; ++iteration)
      EXPECT_EQ(resume_run(run_config(broken), broken, {.stop = &stop}).progress.steps, 128 * iteration);
    EXPECT_TRUE(same_run(environment, broken));
  }
}

TEST_F(Runs, KilledBetweenCheckpointsLoseAndRepeatNoRows) {
  start_run(brief(), "unbroken", {}, {});
  const auto kill = [](const Progress& progress) {
    if (progress.steps == 512) fail("killed");
  };
  for (const std::string seconds : {"0", "1000"}) {
    EXPECT_TRUE(throws(
        [&] { start_run(brief({"checkpoint_seconds=" + seconds}), seconds, {}, {.on_progress = kill}); },
        {"killed"}));
    resume_run(run_config(seconds), seconds, {});
    EXPECT_TRUE(same_run("unbroken", seconds));
  }
}

TEST_F(Runs, CanBeExtendedButNotWithRowsMissing) {
  start_run(brief({"lr=0.01"}), "unbroken", {}, {});
  for (const char* folder : {"extended", "emptied"})
    start_run(brief({"lr=0.01", "steps=256"}), folder, {}, {});
  resume_run(brief({"lr=0.01"}), "extended", {});
  EXPECT_TRUE(same_run("unbroken", "extended"));
  EXPECT_EQ(run_config("extended").steps, 768);
  std::filesystem::remove("emptied/metrics.csv");
  EXPECT_TRUE(
      throws<InputError>([] { resume_run(brief(), "emptied", {}); }, {"metrics.csv", "missing rows"}));
}

TEST_F(Runs, LearnTheSameHoweverOftenTheyLogAndSave) {
  start_run(brief({"log_every=1", "checkpoint_seconds=0"}), "watched", {}, {});
  start_run(brief({"log_every=1e6"}), "alone", {}, {});
  const Tensors watched = Checkpoint::load("watched").agent;
  for (const auto& [name, value] : Checkpoint::load("alone").agent)
    EXPECT_TRUE(identical(watched[name], value)) << name;
}

TEST_F(Runs, LogPposDiagnostics) {
  start_run(brief(), "run", {}, {});
  EXPECT_TRUE(
      contents("run/metrics.csv")
          .starts_with("steps,updates,episodes,return,length,policy_loss,value_loss,entropy,kl,clip_share,"
                       "explained_variance,gradient_norm\n256,12,0,,,"));
}

TEST_F(Runs, StartFromAnothersWeightsOnlyIfTheyMeanTheSame) {
  start_run(brief(), "first", {}, {});
  start_run(brief({"lr=0", "seed=5", "envs=3"}), "second", "first", {});
  const Tensors first = Checkpoint::load("first").agent, second = Checkpoint::load("second").agent;
  for (const char* name : {"actor.0.weight", "actor.log_std", "critic.0.bias"})
    EXPECT_TRUE(identical(second[name], first[name])) << name;
  EXPECT_EQ(second["observations.count"].item(), 2 * 768);

  for (const char* change : {"hidden=9", "activation=relu", "normalize_observations=false"})
    EXPECT_TRUE(
        throws<InputError>([&] { start_run(brief({change}), "third", "first", {}); }, {"built differently"}));
  EXPECT_FALSE(std::filesystem::exists("third"));
}

TEST_F(Runs, ThatCannotFitInMemoryAreRefused) {
  const Config huge = brief({"envs=64", "rollout=1e6", "batch=16e6", "hidden=16384,16384,16384,16384"});
  EXPECT_TRUE(throws<InputError>([&] { start_run(huge, "run", {}, {}); }, {"GB of memory"}));
  EXPECT_FALSE(std::filesystem::exists("run"));
}

TEST_F(Runs, AreEvaluatedOnEpisodesThatTheSeedChooses) {
  start_run(brief(), "run", {}, {});
  const Evaluation result = evaluate_run("run", 70, 1);
  EXPECT_EQ(result.episodes, 70);
  EXPECT_EQ(result.mean_length, 200);
  EXPECT_EQ(evaluate_run("run", 70, 1).mean_return, result.mean_return);
  EXPECT_NE(evaluate_run("run", 70, 2).mean_return, result.mean_return);
}

TEST_F(Runs, RefuseToResumeAsAnotherNetworkOrWithoutTheirCheckpoint) {
  start_run(brief(), "run", {}, {});
  std::filesystem::copy("run", "copy");
  const Config changed = brief({"activation=relu", "steps=2000"});
  EXPECT_TRUE(throws<InputError>([&] { resume_run(changed, "run", {}); }, {"activations differ"}));
  EXPECT_TRUE(same_run("run", "copy"));

  remove(checkpoint_path("run"));
  EXPECT_TRUE(throws<InputError>([&] { resume_run(brief(), "run", {}); }, {"checkpoint.safetensors"}));
  EXPECT_EQ(contents("run/metrics.csv"), contents("copy/metrics.csv"));
}

TEST_F(Runs, AreNotScoredOnEpisodesThatHaveBegun) {
  start_run(brief(), "run", {}, {});
  Envs used = built_in_environment("Pendulum-v1").make(1, 1);
  used.step(zeros({1, 1}));
  EXPECT_TRUE(throws<InputError>([&] { evaluate(Policy::load("run"), std::move(used), 1); }, {"partway"}));
}

}  // namespace
}  // namespace pullback::test
