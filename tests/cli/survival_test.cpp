// The real program against kills, signals, rivals and damaged files.
#include <cstring>
#include <random>

#include <pullback/kernels/error.h>
#include <pullback/tests/cli/program.h>

namespace pullback::test {
namespace {

namespace fs = std::filesystem;

using Survival = InScratchFolder;
using AtLength = InScratchFolder;

// Their schedules are constant, so that a run can be endless until the test chooses its end.
const std::string
    kTinyPpo = " --set envs=2 --set rollout=32 --set epochs=2 --set batch=32 --set lr=1e-3 --set clip=0.2",
    kTiny = " --set hidden=8 --set log_every=50 --threads 2 --json",
    kPendulum = "train ppo Pendulum-v1" + kTinyPpo + kTiny;

uintmax_t metrics_bytes(const std::string& folder) {
  std::error_code missing;
  const uintmax_t size = fs::file_size(folder + "/metrics.csv", missing);
  return missing ? 0 : size;
}

/// Returns once the program has written more metrics than there were, or has ended.
pid_t start_until_it_logs(const std::string& arguments, const std::string& folder, uintmax_t more_bytes = 0) {
  const uintmax_t before = metrics_bytes(folder);
  const pid_t child = start(arguments);
  while (metrics_bytes(folder) <= before + more_bytes && is_running(child)) usleep(200);
  return child;
}

/// Interrupts the endless run in "broken", takes it a little further, and compares it with an unbroken one.
testing::AssertionResult ends_as_if_unbroken(pid_t child, const std::string& training) {
  // As `timeout` does, which signals its child and then its whole group
  for (int repeat = 0; repeat < 2; ++repeat) kill(child, SIGTERM);
  const Result stopped = wait_for(child);
  if (stopped.status != 130) return testing::AssertionFailure() << stopped.status << ": " << stopped.err;
  const std::string total = text(" --steps ", stopped.json().at("steps").get<int64_t>() + 100);
  for (const std::string& command : {"train --resume broken" + total, training + total + " --out unbroken"}) {
    if (const Result result = run(command); result.status != 0)
      return testing::AssertionFailure() << result.err;
  }
  return same_run("broken", "unbroken");
}

TEST_F(AtLength, KillsAtRandomMomentsChangeNoBitAndNoRow) {
  std::vector<std::string> trainings{
      kPendulum,
      "train ddpg Pendulum-v1 --set warmup=100 --set replay=300 --set batch=16 --set actor_lr=1e-3 --set "
      "critic_lr=1e-3" +
          kTiny,
      "train maml Navigation2D --set tasks=2 --set episodes=2 --set lr=1e-3" + kTiny,
      "train spdl PointMass2D --set teacher_update_offset=0 --set teacher_update_frequency=256 --set "
      "test_every=500" +
          kTinyPpo + kTiny};
  if (run("train ppo BipedalWalker-v3 --steps 1" + kTinyPpo).err.find("Box2D") == std::string::npos)
    trainings.push_back("train ppo BipedalWalker-v3" + kTinyPpo + kTiny);

  std::mt19937 random(1);  // NOLINT(cert-msc32-c, cert-msc51-cpp): the scheduler adds chance enough
  for (const std::string& training : trainings) {
    SCOPED_TRACE(training);
    std::string command = training + " --set checkpoint_seconds=0.004 --steps 1e12 --out broken";
    for (int kills = 0; kills < 6; ++kills, command = "train --resume broken --json") {
      const pid_t child = start_until_it_logs(command, "broken", 300 + random() % 1000);
      usleep(random() % 5000);
      kill(child, SIGKILL);
      const Result killed = wait_for(child);
      ASSERT_EQ(killed.status, -SIGKILL) << killed.err;
    }
    EXPECT_TRUE(ends_as_if_unbroken(start_until_it_logs(command, "broken"), training));
    for (const char* folder : {"broken", "unbroken"}) fs::remove_all(folder);
  }
}

TEST_F(Survival, ASecondProcessIsKeptOutAndDisturbsNothing) {
  const pid_t first = start_until_it_logs(kPendulum + " --steps 4_294_968_296 --out broken", "broken");
  kill(first, SIGSTOP);  // Or it would train on for as long as the others take
  fs::create_directory("elsewhere");
  fs::current_path("elsewhere");
  EXPECT_TRUE(fails("train --resume ../broken --steps 1e9", "../broken is locked"));
  EXPECT_TRUE(fails(kPendulum + " --out ../broken", "../broken is locked"));
  EXPECT_EQ(run("eval ../broken --episodes 1").status, 0);
  fs::current_path("..");
  kill(first, SIGCONT);
  EXPECT_TRUE(ends_as_if_unbroken(first, kPendulum));
}

TEST_F(Survival, ASecondProcessTakesNoneOfTheSeeds) {
  const pid_t first = start_until_it_logs(kPendulum + " --seeds 3 --steps 1e12 --out all", "all/seed-0");
  kill(first, SIGSTOP);
  EXPECT_TRUE(fails("train --resume all --steps 1", "all is locked"));
  EXPECT_EQ(metrics_bytes("all/seed-2"), 0);
  kill(first, SIGTERM);
  kill(first, SIGCONT);
  EXPECT_EQ(wait_for(first).status, 130);
}

std::string framed(const std::string& header, const std::string& data = {}) {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data;
}

TEST_F(AtLength, ADamagedCheckpointIsRefusedByEveryCommandWithinASecondAndAGigabyte) {
  const std::string training = "train maml Bandit --set tasks=2 --set episodes=2 --steps 1";
  ASSERT_EQ(run(training + " --out run").status, 0);
  const std::string sound = contents("run/checkpoint.safetensors"), metrics = contents("run/metrics.csv"),
                    config = contents("run/config.toml");
  uint64_t length = 0;
  std::memcpy(&length, sound.data(), sizeof length);
  const auto edited = [&](const std::string& from, const std::string& to) {
    std::string header = sound.substr(sizeof length, length);
    return framed(header.replace(header.find(from), from.size(), to), sound.substr(sizeof length + length));
  };
  const auto flipped = [&](size_t at) {
    std::string bytes = sound;
    bytes.at(at) ^= 1;
    return bytes;
  };
  std::string crowded = "[";
  while (crowded.size() < 4'000'000) crowded += "{},";

  for (const auto& [bytes, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "too short"},
           {sound.substr(0, 100), "header claims"},
           {sound.substr(0, sound.size() - 1), "but it holds"},
           {flipped(sound.find("Bandit")), "header fails its checksum"},
           {flipped(sizeof length + length), "tensors fail their checksum"},
           {flipped(7), "header claims"},
           {edited(R"("shape":[1,32])", R"("shape":[1000000,1000000])"), "do not fit"},
           {framed(R"({"x":{"dtype":"F32","shape":[250000000000],"data_offsets":[0,1000000000000]}})"),
            "but it holds 0"},
           {framed(std::string(1'000'000, '[')), "nested too deeply"},
           {framed(crowded + "{}]"), "not a sound"},
           {edited(R"("format_version":"1")", R"("format_version":"3")"), "format version 3"}}) {
    write("run/checkpoint.safetensors", bytes);
    for (const std::string& command : std::vector<std::string>{
             "train --resume run", "train --resume run --steps 100", training + " --init run --out new",
             "eval run", "export run --format c --out policy.h", "adapt run --task 0,0,0,0,1",
             "explain run"}) {
      const Result result = wait_for(start(command, "ulimit -v 1000000; ulimit -t 1;"));
      EXPECT_EQ(result.status, 2) << command << ": " << result.err;
      EXPECT_TRUE(holds(result.err, "run/checkpoint.safetensors") && holds(result.err, cause))
          << command << ": " << result.err;
    }
    EXPECT_TRUE(fails(training + " --out run", "already holds"));
    EXPECT_TRUE(contents("run/checkpoint.safetensors") == bytes && contents("run/metrics.csv") == metrics &&
                contents("run/config.toml") == config)
        << cause;
  }
  EXPECT_FALSE(fs::exists("new") || fs::exists("policy.h"));
}

TEST_F(AtLength, WhatCannotFitUnderAMemoryLimitIsRefusedBeforeItIsMade) {
  for (const char* command :
       {"train ddpg Pendulum-v1 --set replay=4e7", "train ppo BipedalWalker-v3 --set envs=10000"}) {
    const Result result = wait_for(start(command, "ulimit -v 1000000; ulimit -t 1;"));
    EXPECT_EQ(result.status, 2) << result.err;
    EXPECT_TRUE(holds(result.err, "and there is 1.0 GB") || holds(result.err, "Box2D")) << result.err;
  }
}

TEST_F(AtLength, AThreadThatCannotStartIsNamedAsTheCause) {
  // Their stacks do not fit.
  const Result result = wait_for(
      start("train maml Bandit --set hidden=4 --set episodes=2 --set tasks=2000 --steps 1 --threads 2000",
            "ulimit -v 1000000;"));
  EXPECT_EQ(result.status, 1);
  EXPECT_TRUE(holds(result.err, "cannot start thread")) << result.err;
}

TEST_F(Survival, AResultThatCannotBeWrittenIsAFailure) {
  fs::create_symlink("/dev/full", "stdout");
  int status = 0;
  waitpid(start("list"), &status, 0);
  EXPECT_EQ(WEXITSTATUS(status), 1);
  EXPECT_TRUE(holds(contents("stderr"), "cannot write to standard output"));
}

}  // namespace
}  // namespace pullback::test
