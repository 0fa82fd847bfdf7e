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
class Pausing final : public Algorithm {
 public:
  Pausing(int64_t last_step, Algorithm& inner)
      : Algorithm(inner.learner(), inner.traits()), inner_(inner), left_(last_step) {}

  Collected collect(int64_t /*most_steps*/) override {
    const Interrupter::Scope however_slow_the_machine(nullptr);
    stop = --left_ <= 0;
    if (left_ < 0) std::this_thread::sleep_for(std::chrono::milliseconds(250));
    return inner_.collect(1);
  }
  std::vector<Metric> take_metrics() override { return inner_.take_metrics(); }
  Tensors save() const override { return inner_.save(); }
  bool restore(const Tensors& saved) override { return inner_.restore(saved); }
  Envs& envs() override { return inner_.envs(); }

  std::atomic<bool> stop = false;

 private:
  Algorithm& inner_;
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

Progress train_until(Algorithm& algorithm, const char* out, int64_t last_step) {
  Pausing pausing(last_step, algorithm);
  return train(pausing,
               {.steps = kSteps, .out = out, .resume = true, .report = false, .stop = &pausing.stop});
}

TEST_F(Stopping, PausesAWarmupAndResumesExactly) {
  const auto with_ddpg = [](const char* out, int64_t last_step) {
    Envs envs = point_masses();
    Ddpg ddpg(envs.spec(),
              {.hidden = {4}, .replay = 300, .warmup = 200, .batch = 8, .actor_lr = linear(0.01, 0)});
    Play play(ddpg, envs);
    return train_until(play, out, last_step);
  };
  expect_exact_after_a_pause(with_ddpg, 30);
}

TEST_F(Stopping, PausesARolloutWithoutHurryingTheTeacher) {
  const auto with_teacher = [](const char* out, int64_t last_step) {
    Envs envs = point_masses();
    Ppo ppo(envs.spec(), kPpo);
    SelfPacedTeacher teacher({{-4, 0.5}, {4, 8}}, {.update_frequency = 16, .update_offset = 16});
    Curriculum curriculum(ppo, envs, teacher);
    return train_until(curriculum, out, last_step);
  };
  expect_exact_after_a_pause(with_teacher, 100);
}

TEST_F(Stopping, GivesUpAnUpdateThatWouldNeverEndAndKeepsTheCheckpoint) {
  struct Endless : Agent {
    explicit Endless(Ppo& inner) : ppo(inner) {}
    Tensor act(const Tensor& observations) override { return ppo.act(observations); }
    void observe(const Outcome& outcome) override { ppo.observe(outcome); }
    bool ready() const override { return ppo.ready(); }
    void update() override {
      for (stop = updates() > 0; stop;) sum(ones({8}));
      ppo.update();
    }
    int64_t updates() const override { return ppo.updates(); }
    std::vector<Metric> take_metrics() override { return {}; }
    Variables learned() const override { return ppo.learned(); }
    Variables state() const override { return ppo.state(); }
    Policy policy() const override { return ppo.policy(); }

    Ppo& ppo;
    std::atomic<bool> stop = false;
  };
  Envs envs = point_masses();
  Ppo ppo(envs.spec(), {.hidden = {4}, .rollout = 64, .epochs = 1});
  Endless agent(ppo);
  const Progress end =
      train(agent, envs, {.steps = kSteps, .out = "run", .checkpoint_seconds = 0, .stop = &agent.stop});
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
