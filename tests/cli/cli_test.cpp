#include <chrono>
#include <csignal>
#include <thread>

#include <pullback/tests/cli/program.h>
#include <pullback/version.h>

namespace pullback::test {
namespace {

namespace fs = std::filesystem;

using Cli = InScratchFolder;
using AtLength = InScratchFolder;

/// Two iterations of 64 steps, each with 2 epochs of 2 minibatches.
const std::string kBrief =
    "train ppo Pendulum-v1 --steps 100 --set envs=2 --set rollout=32 --set epochs=2 --set batch=32 "
    "--set hidden=8 --set max_kl=0 ";

TEST_F(Cli, ListsWhatThereIsAndExplainsEachOption) {
  const Result list = run("list"), help = run("train --help");
  EXPECT_EQ(list.status, 0);
  for (const char* name : {"ppo", "Pendulum-v1", "CartPole-v1", "cpu", "kernels"})
    EXPECT_TRUE(holds(list.out, name)) << name;
  EXPECT_EQ(help.status, 0);
  EXPECT_TRUE(holds(help.out, "discount (a number, from 0 to 1)")) << help.out;
}

TEST_F(Cli, PrintsItsVersion) {
  const Result result = run("--version");
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.out, PULLBACK_VERSION "\n");
}

TEST_F(Cli, ASweepGoesOverTheOtherFlagsAndTakesNoSeed) {
  EXPECT_EQ(run(kBrief + "--sweep steps=64,192 --json").json().at("steps"), 64 + 192);
  for (const char* sweeps : {"--sweep Seed=1,2", "--sweep gamma=0.9 --sweep Gamma=0.8"})
    EXPECT_TRUE(fails(kBrief + sweeps, "each option once")) << sweeps;
}

TEST_F(Cli, TrainsEvaluatesAndExports) {
  const Result trained = run(kBrief + "--out 'my run' --threads 2 --profile --json");
  ASSERT_EQ(trained.status, 0) << trained.err;
  EXPECT_EQ(trained.json().at("steps"), 128);
  EXPECT_EQ(trained.json().at("updates"), 8);
  EXPECT_TRUE(trained.json().at("train_seconds").is_number());
  EXPECT_TRUE(holds(trained.err, "steps/s") && holds(trained.err, "updating")) << trained.err;
  EXPECT_TRUE(holds(trained.err, "GFLOP/s") && holds(trained.err, "tracing and compiling")) << trained.err;

  const nlohmann::json scored = run("eval 'my run' --episodes 3 --seed 4 --json").json();
  EXPECT_EQ(scored.at("episodes"), 3);
  const double mean_return = scored.at("mean_return");
  EXPECT_TRUE(mean_return < 0 && mean_return > -200 * 16.3) << mean_return;  // A step costs at most 16.3.

  EXPECT_EQ(run("export 'my run' --name swing --out swing.h").status, 0);
  EXPECT_TRUE(
      holds(contents("swing.h"), "static inline int swing_act(const float* observation, float* action)"));
  EXPECT_EQ(run("export 'my run' --format safetensors --out swing.safetensors").status, 0);
  EXPECT_TRUE(holds(contents("swing.safetensors"), "policy.0.weight"));
}

TEST_F(Cli, ARunsConfigRepeatsItAndFlagsOverrideTheFile) {
  ASSERT_EQ(run(kBrief + "--seed 3 --out first").status, 0);
  const std::string again = "train ppo Pendulum-v1 --config first/config.toml ";
  ASSERT_EQ(run(again + "--threads 1").status, 0);
  ASSERT_EQ(run(again + "--seed 4").status, 0);
  EXPECT_TRUE(same_run("first", "out/ppo-Pendulum-v1-1"));
  EXPECT_FALSE(same_run("first", "out/ppo-Pendulum-v1-2"));
}

TEST_F(Cli, EachOfSeveralSeedsIsTheRunThatItWouldBeAlone) {
  const Result trained = run(kBrief + "--seed 9 --seeds 3 --threads 2 --out all --json");
  ASSERT_EQ(trained.status, 0) << trained.err;
  const nlohmann::json summary = trained.json();
  EXPECT_EQ(summary["steps"], 3 * 128);
  std::vector<double> returns;
  for (const int seed : {9, 10, 11}) {
    const std::string alone = std::to_string(seed), among = "all/seed-" + alone;
    std::string command = kBrief;
    ASSERT_EQ(run(command.append("--seed ").append(alone).append(" --out ").append(alone)).status, 0);
    EXPECT_TRUE(same_run(among, alone));
    returns.push_back(run("eval --json " + alone).json()["mean_return"]);
    EXPECT_EQ(summary["seeds"][seed - 9], (nlohmann::json{{"out", among}, {"mean_return", returns.back()}}));
  }
  const double mean = (returns[0] + returns[1] + returns[2]) / 3;
  const double error = std::hypot(returns[0] - mean, returns[1] - mean, returns[2] - mean) / std::sqrt(2 * 3);
  const double t = 0.95 * std::sqrt(2 / (1 - 0.95 * 0.95));  // For two degrees of freedom
  EXPECT_NEAR(summary["mean_return"], mean, 1e-9);
  EXPECT_NEAR(summary["confidence_interval"][0], mean - t * error, 1e-6);
  EXPECT_NEAR(summary["confidence_interval"][1], mean + t * error, 1e-6);
  EXPECT_EQ(run("eval all --json").json()["confidence_interval"], summary["confidence_interval"]);

  EXPECT_EQ(run("train --resume all --steps 200 --json").json()["steps"], 3 * 256);
  ASSERT_EQ(run("train --resume 10 --steps 200").status, 0);
  EXPECT_TRUE(same_run("all/seed-10", "10"));

  EXPECT_TRUE(fails(kBrief + "--out all", "already holds runs of several seeds"));
  EXPECT_TRUE(fails(kBrief + "--seeds 2 --out 9", "already holds"));
  EXPECT_TRUE(fails("explain all", "such as all/seed-9"));
  EXPECT_TRUE(fails("explain 9/best.safetensors", "holds only weights"));
  for (const char* count : {"0", "1e4", "1_001"})
    EXPECT_TRUE(fails(kBrief + "--seeds " + count, "from 1 to 1000"));
  EXPECT_TRUE(fails(kBrief + "--seeds 2 --seed 9223372036854775807", "not 2 seeds"));
}

TEST_F(Cli, SeedsThatAreRefusedLeaveNothingAndSeedsThatFailLeaveAReport) {
  EXPECT_TRUE(fails(kBrief + "--seeds 2 --init absent --out all", "absent"));
  EXPECT_FALSE(std::filesystem::exists("all"));
  std::filesystem::create_directories("taken/seed-1/notes");
  EXPECT_TRUE(fails(kBrief + "--seeds 2 --out taken", "taken already holds seed-1"));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator("taken"), {}), 1);

  EXPECT_TRUE(fails("train maml Bandit --set inner_lr=1e9 --seeds 2 --out all", "in all/seed-0, ", 1));
  EXPECT_TRUE(holds(contents("all/report.html"), "all/seed-1"));
}

TEST_F(Cli, ReportsOnARunOnSeedsAndOnSeveral) {
  ASSERT_EQ(run(kBrief + "--out a").status, 0);
  ASSERT_EQ(run(kBrief + "--seeds 2 --set lr=0.5 --out seeds").status, 0);
  EXPECT_TRUE(holds(contents("seeds/report.html"), "seeds/seed-1"));
  const std::string own = contents("a/report.html");
  EXPECT_EQ(run("report a").out, "Wrote a/report.html\n");
  EXPECT_EQ(contents("a/report.html"), own);
  EXPECT_EQ(run("report a seeds").out, "Wrote report.html\n");
  EXPECT_TRUE(holds(contents("report.html"), "lr = 0.5"));
  EXPECT_TRUE(fails("report a absent", "absent is not a run"));
  EXPECT_TRUE(fails("report a --out a/best.safetensors", "is part of a run"));
  EXPECT_TRUE(fails("export a --format c --out a/report.html", "is part of a run"));
}

TEST_F(Cli, AdaptsAMamlRunToATask) {
  ASSERT_EQ(run("train maml Navigation2D --steps 1 --set tasks=2 --set episodes=3 --out run").status, 0);
  const nlohmann::json scored = run("eval run --episodes 2 --json").json();
  EXPECT_EQ(scored.at("return_after_steps").size(), 4);
  EXPECT_EQ(scored.at("mean_return"), scored.at("return_after_steps")[1]);

  EXPECT_EQ(run("adapt run --task -0.3,0.2 --steps 1 --format c --out left.h --json")
                .json()
                .at("return_after_steps")
                .size(),
            2);
  ASSERT_EQ(run("adapt run --task -0.3,0.2 --steps 0 --format c --out new/same.h").status, 0);
  ASSERT_EQ(run("export run --format c --out start.h").status, 0);
  EXPECT_EQ(contents("new/same.h"), contents("start.h"));
  EXPECT_NE(contents("left.h"), contents("start.h"));

  EXPECT_TRUE(fails("adapt run --task 0,0 --format c", "needs --out"));
  EXPECT_TRUE(fails("export run --format safetensors --name x --out x", "only for --format c"));
  ASSERT_EQ(run("train maml Bandit --steps 1 --seeds 2 --set tasks=2 --set episodes=3 --out all").status, 0);
  EXPECT_EQ(run("eval all --episodes 2 --json").json()["seeds"][1].at("return_after_steps"),
            run("eval all/seed-1 --episodes 2 --json").json().at("return_after_steps"));
  EXPECT_TRUE(fails("adapt run --task 0.3", "has 2 elements"));
  EXPECT_TRUE(fails("train maml Pendulum-v1", "set_task"));
  EXPECT_TRUE(fails("train maml Bandit --set inner_lr=1e9", "inner loop diverged on the task", 1));
  ASSERT_EQ(run(kBrief + "--out plain").status, 0);
  EXPECT_TRUE(fails("adapt plain --task 0", "only a meta-learner"));
}

TEST_F(Cli, ChecksTheOpsAndAnAlgorithmsLosses) {
  const Result ops = run("gradcheck --order 1 --json");
  EXPECT_EQ(ops.status, 0);
  EXPECT_GE(ops.json()["checked"], 60);
  EXPECT_EQ(ops.json()["failed"], 0);

  const Result losses = run("gradcheck ddpg Pendulum-v1 --set hidden=4 --set warmup=8 --set batch=4");
  EXPECT_EQ(losses.status, 0);
  for (const char* part :
       {"critic_loss: Passed to order 3", "a relative error of", "2 cases to order 3, and none failed"})
    EXPECT_TRUE(holds(losses.out, part)) << losses.out;
  EXPECT_TRUE(fails("gradcheck ppo", "name it and an environment"));
  EXPECT_TRUE(fails("gradcheck --order 0", "--order"));
}

TEST_F(Cli, WarnsOfASaturatedActorAndExplainsIt) {
  // Adam's first step moves every weight by the rate.
  const Result training =
      run("train ddpg Pendulum-v1 --out a --set hidden=4 --set envs=20 --set warmup=20 "
          "--set batch=8 --set updates_per_step=0.01 --set actor_lr=1000 --set activation=tanh "
          "--set replay=100 --steps 8400");
  EXPECT_TRUE(holds(training.err, "the gradient stays exactly zero for actor.0.bias")) << training.err;

  const std::string before = contents("a/checkpoint.safetensors");
  const Result words = run("explain a --plan --dot new/a.dot"), data = run("explain a --updated --json");
  EXPECT_EQ(words.status, 0);
  for (const char* part : {"critic_loss = ", "is saturated", "== after gemm_folding"})
    EXPECT_TRUE(holds(words.out, part)) << words.out;
  EXPECT_TRUE(holds(contents("new/a.dot"), "color=red"));
  const nlohmann::json actor = data.json()["losses"][1], path = actor["paths"][0];
  EXPECT_EQ(path["norm"], 0);
  EXPECT_EQ(actor["findings"][path["finding"].get<int>()]["cause"], "saturated_tanh");
  EXPECT_EQ(contents("a/checkpoint.safetensors"), before);
  EXPECT_TRUE(fails("explain a --dot a/metrics.csv", "is part of a run"));
  EXPECT_TRUE(fails("explain nowhere", "nowhere"));
}

TEST_F(Cli, NeverOverwritesARun) {
  ASSERT_EQ(run(kBrief + "--out run").status, 0);
  fs::copy("run", "copy");
  EXPECT_TRUE(fails(kBrief + "--seed 2 --out run", "already holds"));
  EXPECT_TRUE(fails("export run --format safetensors --out run/./checkpoint.safetensors", "part of a run"));
  EXPECT_TRUE(fails("export run --format c --out run", "is a folder"));
  const Result finished = run("train --resume run --json");
  EXPECT_EQ(finished.status, 0);
  EXPECT_EQ(finished.json().at("steps"), 128);
  EXPECT_EQ(finished.json().at("updates"), 8);
  EXPECT_TRUE(same_run("run", "copy"));
  EXPECT_EQ(contents("run/config.toml"), contents("copy/config.toml"));
}

TEST_F(Cli, BadUsageExitsWithTwoAndNamesTheNearestValidWord) {
  write("file", "");
  for (const auto& [arguments, message] : std::vector<std::pair<std::string, std::string>>{
           {"", "Usage"},
           {"trian", "did you mean 'train'"},
           {"train", "needs an algorithm"},
           {"train pp Pendulum-v1", "did you mean 'ppo'"},
           {"train ppo pendulum", "did you mean 'Pendulum-v1'"},
           {kBrief + "--set gama=0.9", "did you mean 'gamma'"},
           {kBrief + "--set learning_rate=1", "did you mean 'lr'"},
           {"train sac Pendulum-v1 --set lr=1", "did you mean 'actor_lr'"},
           {"export absent --out policy.c", "give --format"},
           {kBrief + "--lr 1", "--set KEY=VALUE"},
           {kBrief + "--init ''", "after '--init' is empty"},
           {"eval absent --seed -1", "at least 0"},
           {"eval absent --episodes 010", "whole number"},
           {kBrief + "--sed 1", "did you mean '--seed'"},
           {kBrief + "--device gpu", "The choices are cpu, cuda"},
           {kBrief + "gamma=0.9", "unexpected argument 'gamma=0.9'"},
           {kBrief + "--seed -1", "at least 0"},
           {kBrief + "--threads 0", "--threads"},
           {kBrief + "--config absent.toml", "absent.toml"},
           {kBrief + "--init absent", "absent"},
           {kBrief + "--out file", "not a folder"},
           {"train --resume absent", "absent"},
           {"train --resume absent --seed 1", "excludes"},
           {"eval", "DIR"},
           {"eval absent --json", "absent"},
           {"export absent --format safetensor --out x", "did you mean 'safetensors'"}}) {
    EXPECT_TRUE(fails(arguments, message));
  }
  EXPECT_FALSE(fs::exists("out"));
}

TEST_F(Cli, ADivergedRunExitsWithOneAndCanStillBeScored) {
  EXPECT_TRUE(fails(kBrief + "--set lr=1e30 --out run --json", "is not finite", 1));
  EXPECT_EQ(run("eval run --episodes 1").status, 0);
}

TEST_F(Cli, AnInterruptSavesAndTheRunThenEndsAsAnUnbrokenOne) {
  const std::string endless =
      "train ppo CartPole-v1 --set envs=2 --set rollout=32 --set hidden=8 --set lr=1e-3 "
      "--set clip=0.2 --set log_every=1 --json ";
  const pid_t child = start(endless + "--steps 1e12 --out broken");
  for (int tries = 0; tries < 60'000 && !fs::exists("broken/config.toml"); ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  kill(child, SIGINT);
  const Result interrupted = wait_for(child);
  ASSERT_EQ(interrupted.status, 130) << interrupted.err;
  EXPECT_TRUE(holds(interrupted.err, "pullback train --resume broken"));

  const std::string total = "--steps " + std::to_string(interrupted.json().at("steps").get<int64_t>() + 128);
  ASSERT_EQ(run("train --resume broken " + total).status, 0);
  ASSERT_EQ(run(endless + total + " --out unbroken").status, 0);
  EXPECT_TRUE(same_run("broken", "unbroken"));
}

double default_score(const std::string& environment) {
  EXPECT_EQ(run("train ppo " + environment + " --out run").status, 0);
  return run("eval run --episodes 300 --json").json().at("mean_return");
}

TEST_F(AtLength, DefaultsSwingThePendulumUp) { EXPECT_GE(default_score("Pendulum-v1"), -170); }
TEST_F(AtLength, DefaultsBalanceThePole) { EXPECT_GE(default_score("CartPole-v1"), 495); }

TEST_F(AtLength, DefaultsAdaptToABanditBetterThanAfterOrdinaryTraining) {
  const auto after_a_step = [](const std::string& steps) -> double {
    EXPECT_EQ(run("train maml Bandit --set inner_steps=" + steps + " --out " + steps).status, 0);
    return run("eval --episodes 500 --json " + steps).json().at("return_after_steps")[1];
  };
  EXPECT_GT(after_a_step("1"), after_a_step("0") + 0.15);
}

}  // namespace
}  // namespace pullback::test
