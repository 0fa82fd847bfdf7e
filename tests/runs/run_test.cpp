#include <pullback/engine/support/names.h>
#include <pullback/envs/built_in.h>
#include <pullback/runs/files/checkpoint.h>
#include <pullback/runs/run.h>
#include <pullback/runs/seeds.h>
#include <pullback/tests/runs/scratch.h>
#include <pullback/tests/runs/short_run.h>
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

TEST_F(Runs, CanBeExtended) {
  start_run(brief({"lr=0.01"}), "unbroken", {}, {});
  start_run(brief({"lr=0.01", "steps=256"}), "extended", {}, {});
  resume_run(brief({"lr=0.01"}), "extended", {});
  EXPECT_TRUE(same_run("unbroken", "extended"));
  EXPECT_EQ(run_config("extended").steps, 768);
}

TEST_F(Runs, ResumeWithWhateverIsLeftOfTheirMetricsAndSaySo) {
  start_run(brief({"lr=0.01"}), "unbroken", {}, {});
  start_run(brief({"lr=0.01", "steps=512"}), "begun", {}, {});
  std::vector<std::string> lines;
  std::istringstream whole(contents("unbroken/metrics.csv"));
  for (std::string line; std::getline(whole, line);) lines.push_back(line + '\n');
  ASSERT_EQ(lines.size(), 4);
  const std::string &header = lines[0], both = header + lines[1] + lines[2],
                    saved_again = "\xEF\xBB\xBFsteps;updates\r\n256;12\r\n512;24\r\n";

  for (const auto& [left, kept, rows] : std::vector<std::tuple<std::optional<std::string>, std::string, int>>{
           {std::nullopt, header, 0},
           {header.substr(0, 9), header, 0},
           {both.substr(0, both.size() - 1), header + lines[1], 1},
           {both + "76", both, 2},
           {both + lines[3] + std::string(99, '\0'), both, 2},
           {saved_again + "768;36\r\n", saved_again, 2}}) {
    std::filesystem::remove_all("run");
    std::filesystem::copy("begun", "run");
    std::filesystem::remove("run/metrics.csv");
    if (left) write("run/metrics.csv", *left);
    const std::string warnings = join(resume_run(brief({"lr=0.01"}), "run", {}).progress.warnings);
    EXPECT_EQ(contents("run/metrics.csv"), kept + lines[3]);
    EXPECT_EQ(warnings.starts_with(text("run/metrics.csv has ", rows, " of the 2 rows")), rows < 2)
        << warnings;
    EXPECT_EQ(contents("run/best.safetensors"), contents("unbroken/best.safetensors"));
  }
}

TEST_F(Runs, ThatAreOnlyCreatedResumeFromTheirFirstStep) {
  start_run(brief({"seed=9"}), "first", {}, {});
  start_run(brief(), "started", "first", {});
  const std::filesystem::path created = create_run(brief(), {}, "first", {});
  EXPECT_EQ(created, "out/ppo-Pendulum-v1-1");
  EXPECT_TRUE(throws<InputError>([&] { start_run(brief(), created, {}, {}); }, {"already holds"}));
  EXPECT_EQ(resume_run(run_config(created), created, {}).progress.resumed_steps, 0);
  EXPECT_TRUE(same_run("started", created));
}

TEST_F(Runs, NeverReplaceACheckpointThatHoldsWork) {
  start_run(brief(), "run", {}, {});
  std::filesystem::create_directory("lone");
  for (const std::string& bytes : {contents("run/checkpoint.safetensors"), std::string("damaged")}) {
    write("lone/checkpoint.safetensors", bytes);
    EXPECT_TRUE(throws<InputError>([] { start_run(brief(), "lone", {}, {}); }, {"already holds"}));
    EXPECT_EQ(contents("lone/checkpoint.safetensors"), bytes);
  }
}

TEST_F(Runs, NeverReplaceAFileThatWasThereBefore) {
  for (const std::string name : {"episode.webm", "timing.csv", "evaluation.csv", "unscored.safetensors"}) {
    const std::filesystem::path folder = "with " + name;
    create_directory(folder);
    write((folder / name).c_str(), "mine");
    EXPECT_TRUE(throws<InputError>([&] { start_run(brief(), folder, {}, {}); }, {"already holds", name}));
    EXPECT_TRUE(throws<InputError>([&] { train(*build_algorithm(brief(), {}), {.out = folder}); }, {name}));
    EXPECT_EQ(contents(folder / name), "mine");
  }
}

TEST_F(Runs, StartFromNoPolicyThatBoundsItsActionsInAnotherWay) {
  for (const char* setting : {"layer_norm=false", "layer_norm=true"}) {
    for (const auto& [from, to] : {std::pair("ppo", "ddpg"), {"ddpg", "ppo"}}) {
      Config first = short_run(from, {}, setting), second = short_run(to, {}, setting);
      for (Config* config : {&first, &second})
        config->set_all({"activation=tanh", "normalize_observations=true"});
      build_algorithm(first, {})->learner().policy().save("policy.safetensors");
      EXPECT_TRUE(throws<InputError>([&] { create_run(second, {}, "policy.safetensors", {}); },
                                     {"this algorithm's are not"}));
      create_run(first, {}, "policy.safetensors", {});
    }
  }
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
  EXPECT_EQ(second["observation_normalizer.count"].item(), 2 * 768);

  for (const char* change : {"hidden=9", "activation=relu", "normalize_observations=false"})
    EXPECT_TRUE(
        throws<InputError>([&] { start_run(brief({change}), "third", "first", {}); }, {"built differently"}));
  EXPECT_FALSE(std::filesystem::exists("third"));
}

TEST_F(Runs, ThatCannotFitInMemoryAreRefused) {
  std::string layers = "hidden=16384";
  for (int layer = 1; layer < 64; ++layer) layers += ",16384";
  const Config huge = brief({layers});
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
  EXPECT_TRUE(throws<InputError>([&] { resume_run(brief({"normalize_rewards=false"}), "run", {}); },
                                 {"normalize_rewards was true and is now false"}));
  EXPECT_TRUE(same_run("run", "copy"));

  remove(checkpoint_path("run"));
  EXPECT_TRUE(throws<InputError>([&] { resume_run(brief(), "run", {}); }, {"checkpoint.safetensors"}));
  EXPECT_EQ(contents("run/metrics.csv"), contents("copy/metrics.csv"));
}

TEST_F(Runs, SayWhatCanBeDoneWithAFileOrWithoutAConfig) {
  start_run(brief({"steps=128"}), "run", {}, {});
  EXPECT_TRUE(throws<InputError>([] { resume_run(brief(), best_path("run"), {}); },
                                 {"run/best.safetensors is a file", "start from its weights"}));
  remove(config_path("run"));
  for (const char* path : {"run", "run/best.safetensors"})
    EXPECT_TRUE(throws<InputError>([&] { run_config(path); }, {"run/config.toml", "a program of your own"}));
}

TEST_F(Runs, AreNotScoredOnEpisodesThatHaveBegun) {
  start_run(brief(), "run", {}, {});
  Envs used = built_in_environment("Pendulum-v1").make(1, {.seed = 1});
  used.step(zeros({1, 1}));
  EXPECT_TRUE(throws<InputError>([&] { evaluate(Policy::load("run"), std::move(used), 1); }, {"partway"}));
}

TEST_F(Runs, AnOptionThatIsNewerThanTheirConfigKeepsItsDefault) {
  for (const char* lines : {"algorithm = 'ppo'\nenvironment = 'Pendulum-v1'",
                            "algorithm = 'spdl'\nenvironment = 'PointMass2D'\nstudent = 'td3'"})
    EXPECT_NE(Config::load(write("old.toml", lines)).to_toml().find("\ngamma = 0.99 "), std::string::npos);
}

TEST_F(Runs, NoTwoOptionsOfAnAlgorithmHaveOneName) {
  for (const NamedAlgorithm& algorithm : algorithms()) {
    Config config(algorithm.name, "PointMass2D");
    EXPECT_NO_THROW(Config::load(write("all.toml", config.to_toml()))) << "TOML refuses a repeated key";
    if (algorithm.name != "spdl") continue;
    config.set("student=td3");
    EXPECT_NO_THROW(Config::load(write("all.toml", config.to_toml())));
  }
}

TEST_F(Runs, OfSeveralSeedsCountThoseThatAStopLeavesUnopened) {
  const auto extend = [](Config& config) { config.steps = 256; };
  const Progress before =
      resume_seeds(create_seeds(brief({"steps=128"}), 2, "all", {}, {}), [](Config&) {}, {});
  const std::atomic<bool> stop = true;
  const Progress after = resume_seeds("all", extend, {.stop = &stop});
  EXPECT_EQ(after.steps, 2 * 128);
  EXPECT_EQ(after.updates, before.updates);
  EXPECT_FALSE(after.finished());
  EXPECT_EQ(resume_seeds("all", [](Config&) {}, {}).steps, 2 * 256);
  EXPECT_TRUE(throws<InputError>([] { Policy::load("all"); }, {"several seeds", "all/seed-0"}));
  EXPECT_TRUE(throws<InputError>([] { start_run(brief(), "heir", "all", {}); }, {"several seeds"}));
}

TEST_F(Runs, OfSeveralSeedsPassOnEachWarningOnceAndWarnOfAMissingReport) {
  Config one_row = brief({"steps=8", "rollout=4", "batch=8", "epochs=1", "log_every=8"}, "CartPole-v1");
  resume_seeds(create_seeds(std::move(one_row), 2, "all", {}, {}), [](Config&) {}, {});
  for (const char* file : {"all/seed-1/metrics.csv", "all/report.html"}) std::filesystem::remove(file);
  std::filesystem::create_directories("all/report.html/inside");
  const Progress progress = resume_seeds("all", [](Config& config) { config.steps = 24; }, {});
  EXPECT_TRUE(progress.finished());
  ASSERT_EQ(progress.warnings.size(), 2) << join(progress.warnings);
  EXPECT_TRUE(progress.warnings[0].starts_with("in seed-1, all/seed-1/metrics.csv has 0 of the 1 rows"));
  EXPECT_TRUE(progress.warnings[1].starts_with("the seeds have no new report: all/report.html"));
}

}  // namespace
}  // namespace pullback::test
