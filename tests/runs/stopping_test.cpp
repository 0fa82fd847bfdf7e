#include <thread>

#include <pullback/algos/curriculum.h>
#include <pullback/algos/ddpg.h>
#include <pullback/algos/ppo.h>
#include <pullback/algos/spdl.h>
#include <pullback/engine/support/interrupt.h>
#include <pullback/envs/built_in.h>
#include <pullback/runs/files/checkpoint.h>
#include <pullback/runs/save_schedule.h>
#include <pullback/runs/train.h>
#include <pullback/tests/runs/scratch.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

using Stopping = InScratchFolder;

constexpr int64_t kSteps = 256;
const PpoOptions kPpo{.hidden = {4}, .rollout = 64, .epochs = 1, .lr = linear(0.01, 0)};

/// Plays a stretch of one step, and asks for a stop after the given one. It then takes too long to finish.
template <class Base>
class Pausing final : public Base {
 public:
  template <class... Parts>
  explicit Pausing(int64_t last_step, Parts&... parts) : Base(parts...), left_(last_step) {}

  Stretch collect_some(int64_t /*most_steps*/, bool begins_iteration) override {
    const Interrupter::Scope however_slow_the_machine(nullptr);
    stop = --left_ <= 0;
    if (left_ < 0) std::this_thread::sleep_for(std::chrono::milliseconds(250));
    return Base::collect_some(1, begins_iteration);
  }

  std::atomic<bool> stop = false;

 private:
  int64_t left_;
};

Envs point_masses() { return built_in_environment("PointMass2D").make(2, {.seed = 1}); }

/// `sit` trains in a folder, and asks for a stop after so many steps.
void expect_exact_after_a_pause(const std::function<Progress(const char*, int64_t)>& sit, int64_t step) {
  sit("unbroken", kSteps);
  const Progress paused = sit("broken", step);
  EXPECT_EQ(paused.steps, 2 * (step + 1));
  EXPECT_EQ(Checkpoint::load("broken").run["steps"].item(), paused.steps);
  EXPECT_EQ(sit("broken", kSteps).resumed_steps, paused.steps);
  EXPECT_TRUE(same_run("unbroken", "broken"));
}

template <class Practice>
Progress sit(Practice& practice, const char* out) {
  return train(practice,
               {.steps = kSteps, .out = out, .resume = true, .report = false, .stop = &practice.stop});
}

TEST_F(Stopping, PausesAWarmupAndResumesExactly) {
  const auto with_ddpg = [](const char* out, int64_t last_step) {
    Envs envs = point_masses();
    Ddpg ddpg(envs.spec(),
              {.hidden = {4}, .replay = 300, .warmup = 200, .batch = 8, .actor_lr = linear(0.01, 0)});
    Pausing<Play> play(last_step, ddpg, envs);
    return sit(play, out);
  };
  expect_exact_after_a_pause(with_ddpg, 30);
}

TEST_F(Stopping, PausesARolloutWithoutHurryingTheTeacher) {
  const auto with_teacher = [](const char* out, int64_t last_step) {
    Envs envs = point_masses();
    Ppo ppo(envs.spec(), kPpo);
    SelfPacedTeacher teacher({{-4, 0.5}, {4, 8}}, {.update_frequency = 16, .update_offset = 16});
    Pausing<Curriculum> curriculum(last_step, ppo, envs, teacher);
    return sit(curriculum, out);
  };
  expect_exact_after_a_pause(with_teacher, 100);
}

TEST_F(Stopping, GivesUpAnUpdateThatWouldNeverEndAndKeepsTheCheckpoint) {
  struct Endless : Play {
    using Play::Play;
    Episodes take_episodes() override {
      for (stop = ++calls > 1; stop;) sum(ones({8}));
      return Play::take_episodes();
    }
    int calls = 0;
    std::atomic<bool> stop = false;
  };
  Envs envs = point_masses();
  Ppo ppo(envs.spec(), kPpo);
  Endless play(ppo, envs);
  const Progress end =
      train(play, {.steps = kSteps, .out = "run", .checkpoint_seconds = 0, .stop = &play.stop});
  EXPECT_EQ(end.steps, 128);
  EXPECT_EQ(Checkpoint::load("run").run["steps"].item(), 128);
}

TEST_F(Stopping, IsNotNeededForAWarmupLongerThanTheRun) {
  Envs envs = point_masses();
  Ddpg ddpg(envs.spec(), {.hidden = {4}, .warmup = 101}),
      rare(envs.spec(), {.warmup = 0, .updates_per_step = 1e-3});
  EXPECT_TRUE(
      throws<InputError>([&] { train(ddpg, envs, {.steps = 100, .out = "run"}); }, {"warmup", "101", "100"}));
  EXPECT_TRUE(throws<InputError>([&] { train(rare, envs, {.steps = 100}); }, {"999"}));
  EXPECT_FALSE(std::filesystem::exists("run"));
}

TEST(SaveSchedule, WaitsForALargeStateOnlyOnceItHasBeenFilled) {
  const Ddpg ddpg({{Box(100), Box(1, -1, 1)}}, {.hidden = {4}, .replay = 100'000});
  SaveSchedule often(ddpg, 0), hourly(ddpg, 3600);
  EXPECT_TRUE(often.is_due(false));
  EXPECT_FALSE(hourly.is_due(false));
  const Variable rows = ddpg.state()["replay.observations"];
  rows.assign(ones(rows.shape()));
  often.note_save(/*seconds=*/0.4);
  EXPECT_FALSE(often.is_due(true));
}

}  // namespace
}  // namespace pullback::test
