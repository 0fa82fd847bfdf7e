#include <pullback/algos/spdl/weights_file.h>
#include <pullback/envs/built_in.h>
#include <pullback/runs/agent_file.h>
#include <pullback/runs/run.h>
#include <pullback/tests/runs/scratch.h>
#include <pullback/tests/runs/short_run.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

using SpdlRun = InScratchFolder;
using AtLength = InScratchFolder;

Config point_mass(const std::vector<std::string>& settings) {
  Config config("spdl", "PointMass3D");
  config.set_all(settings);
  return config;
}

TEST_F(AtLength, SpdlPassesTheTargetsGateAndBeatsThePapersScore) {
  EXPECT_TRUE(start_run(point_mass({}), "run", {}, {}).progress.warnings.empty());
  EXPECT_GT(evaluate_run("run", 20, 0).details["discounted_return"].item(), 9.35);
}

TEST_F(SpdlRun, WarnsOnceOfRejectedUpdates) {
  // So long a step overshoots, and there is no second trial.
  const Config config =
      point_mass({"steps=10240", "teacher_update_offset=0", "teacher_max_kl=100", "teacher_backtracks=1"});
  const std::vector<std::string> warnings = start_run(config, "run", {}, {}).progress.warnings;
  ASSERT_EQ(warnings.size(), 1);
  EXPECT_NE(warnings[0].find("teacher's line search"), std::string::npos);
}

TEST_F(SpdlRun, ResumesExactlyWithEveryStudentAndCurriculum) {
  for (const std::vector<std::string>& variant : std::vector<std::vector<std::string>>{
           {"student=ppo", "rollout=32"},
           {"teacher_reference=true", "rollout=32", "normalize_rewards=true"},
           {"curriculum=random", "rollout=32"},
           {"curriculum=target", "rollout=32"},
           {"student=ddpg", "warmup=400", "replay=500"},
           {"student=td3", "warmup=400", "replay=500"}}) {
    Config config = point_mass(variant);
    config.set_all({"steps=1280", "envs=4", "batch=16", "hidden=8", "log_every=100", "test_every=300",
                    "test_episodes=2", "teacher_update_frequency=150", "teacher_update_offset=0",
                    "alpha_offset=2"});
    const std::string whole = variant[0], broken = whole + "-broken";
    start_run(config, whole, {}, {});
    std::atomic<bool> stop = false;
    const auto halfway = [&](const Progress& progress) { stop = progress.steps >= 600; };
    EXPECT_FALSE(start_run(config, broken, {}, {.on_progress = halfway, .stop = &stop}).progress.finished());
    resume_run(run_config(broken), broken, {});
    EXPECT_TRUE(same_run(whole, broken)) << whole;
    EXPECT_NE(contents(whole + "/metrics.csv").find("target_return"), std::string::npos);
    EXPECT_GT(evaluate_run(whole, 2, 0).details["discounted_return"].item(), 0);
  }
}

/// Lasts two steps, and pays its task's sum for each.
struct Toll {
  float fee = 0;

  static Spec spec() {
    return {.observation = Box(1), .action = Box(1, -1, 1), .max_steps = 2, .task = Box({0, 0}, {3, 6})};
  }
  void set_task(In task) { fee = task[0] + task[1]; }
  static void reset(Rng&, Out observation) { observation[0] = 0; }
  Step step(In, Rng&, Out observation) const {
    observation[0] = 0;
    return {fee};
  }
};

TEST_F(SpdlRun, IsScoredOnTheTargetAndOnAGridWithItsEnds) {
  Config config("spdl", "Pendulum-v1");
  config.set_all({"rollout=4", "target_task_mean=1,2", "target_task_variance=1e-12",
                  "teacher_discount_factor=0.5", "mastery_grid=10", "mastery_return=15.9", "task_low=-5,-5"});
  const RunContext setting{environment([] { return Toll(); })};
  train(*config.algorithm_config().build(setting), {.steps = 1, .out = "run"});
  const Evaluation result = config.algorithm_config().evaluate(
      setting, {Policy::load("run"), [](Learner& learner) { load_learned(learner, "run"); }},
      {.episodes = 150});
  EXPECT_NEAR(result.mean_return, 6, 1e-5);
  EXPECT_NEAR(result.details["discounted_return"].item(), 4.5, 1e-5);
  // Task (i, j) earns 2 (i + 2 j) / 3, which passes where i + 2 j is 24 or more: (6...9, 9) and (8...9, 8).
  EXPECT_EQ(result.details["mastered_share"].item(), 0.06);
}

/// Lasts one step, and pays the number of its task.
struct Menu : Toll {
  static Spec spec() {
    return {.observation = Box(1), .action = Box(1, -1, 1), .max_steps = 1, .task = Discrete(9)};
  }
  void set_task(In task) { fee = task[0]; }
};

TEST_F(SpdlRun, ClipsDiscreteTasksToTheChoicesWithinItsBounds) {
  for (const auto& [beyond, nearest] : {std::pair{"target_task_mean=-50", 2}, {"target_task_mean=50", 5}}) {
    Config config("spdl", "Pendulum-v1");
    config.set_all({"rollout=4", "curriculum=target", "task_low=2", "task_high=5", beyond});
    const auto algorithm = config.algorithm_config().build({environment([] { return Menu(); })});
    const Episodes played = algorithm->collect(Collector::kUnlimited).episodes;
    EXPECT_EQ(played.total_return / static_cast<double>(played.count), nearest);
  }
}

TEST_F(SpdlRun, RefusesBeforeItTrains) {
  const auto refuses = [](const Config& config, std::string_view words) {
    return throws<InputError>([&] { start_run(config, "run", {}, {}); }, {words});
  };
  EXPECT_TRUE(refuses(Config("spdl", "Pendulum-v1"), "needs an environment with tasks"));
  EXPECT_TRUE(refuses(point_mass({"task_low=5,1,1"}), "wrong order"));
  EXPECT_TRUE(refuses(point_mass({"task_high=5"}), "task_high must have 3"));
  EXPECT_TRUE(refuses(point_mass({"kl_threshold=none"}), "needs a kl_threshold"));
  EXPECT_TRUE(refuses(point_mass({"target_task_variance=-1", "curriculum=random"}), "not positive definite"));
  EXPECT_TRUE(refuses(point_mass({"mastery_grid=101"}), "mastery_grid"));
  EXPECT_FALSE(std::filesystem::exists("run"));
}

TEST_F(SpdlRun, TheStudentDecidesWhichOptionsThereAreAndLosesNoSetting) {
  const std::string expected = point_mass({"student=td3", "hidden=7", "tau=0.5", "steps=9"}).to_toml();
  EXPECT_NE(expected.find("critics = 2"), std::string::npos);
  EXPECT_EQ(point_mass({"tau=0.5", "hidden=7", "steps=9", "Student = td3"}).to_toml(), expected);
  EXPECT_EQ(Config::load(write("all.toml", expected)).to_toml(), expected);

  Config late = point_mass({"hidden=7", "steps=9"});
  late.merge(write("more.toml", "tau = 0.5\nstudent = 'td3'"));
  EXPECT_EQ(late.to_toml(), expected);
  EXPECT_TRUE(throws<InputError>([&] { late.set("student=ppo"); }, {"tau was set", "student is ppo"}));
  EXPECT_TRUE(throws<InputError>(
      [] {
        point_mass({"student=ddpg", "epochs=3"});
      },
      {"unknown option 'epochs'"}));
}

/// What `numpy.save` writes for an array with this description.
std::string npy(const std::string& type, const std::string& shape, const std::string& data) {
  std::string header = "{'descr': '" + type + "', 'fortran_order': False, 'shape': " + shape + ", }";
  header.resize(117, ' ');
  return std::string("\x93NUMPY\x01\x00v\x00", 10) + header + '\n' + data;
}

TEST_F(SpdlRun, ATeachersWeightsTravelAsNumPyFiles) {
  const std::string narrow("\0\0\xC0\x3F\0\0\0\0", 8), wide("\0\0\0\0\0\0\x04\x40\0\0\0\0\0\0\xF0\xBF", 16);
  SelfPacedTeacher teacher({{0}, {4}}, {.initial = {{1.5}, {1}}});
  save_teacher_weights(teacher, "teacher.v1");
  EXPECT_EQ(contents("teacher.v1.npy"), npy("<f4", "(2,)", narrow));
  load_teacher_weights(teacher, write("wide", npy("<f8", "(2,)", wide)));
  EXPECT_TRUE(close(teacher.distribution().weights(), {2.5, -1}, 0));
  load_teacher_weights(teacher, "teacher.v1");

  for (const auto& fault :
       std::vector<std::array<std::string, 2>>{{npy("<f4", "(4,)", wide), "vector of 2"},
                                               {npy("<f4", "(2, 2)", wide), "vector of 2"},
                                               {npy("<c8", "(2,)", wide), "neither floats nor integers"},
                                               {npy("<f8", "(2,)", narrow), "ends early"},
                                               {npy("<f4", "(2,)", std::string(8, '\xFF')), "finite"},
                                               {"a text of some length", "not a .npy"}}) {
    EXPECT_TRUE(throws<InputError>([&] { load_teacher_weights(teacher, write("bad.npy", fault[0])); },
                                   {"bad.npy", fault[1]}));
  }
  EXPECT_TRUE(close(teacher.distribution().weights(), {1.5, 0}, 0));
}

}  // namespace
}  // namespace pullback::test
