#include <pullback/algos/sac.h>
#include <pullback/envs/classic/pendulum.h>
#include <pullback/pullback.h>
#include <pullback/runs/files/checkpoint.h>
#include <pullback/tests/runs/scratch.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

using Training = InScratchFolder;

constexpr int64_t kWidth = 5, kRollout = 16;

struct Trainee {
  explicit Trainee(Envs batch)
      : envs(std::move(batch)),
        ppo(envs.spec(), {.hidden = {12, 12},
                          .rollout = kRollout,
                          .epochs = 2,
                          .batch = 32,
                          .lr = 1e-3,
                          .seed = 3,
                          .device = envs.device()}) {}
  Trainee(const char* name, Device device)
      : Trainee(built_in_environment(name).make(kWidth, {.seed = 3, .device = device})) {}

  Trainee& train_until(int64_t iterations, const char* out = "") {
    train(ppo, envs, {.steps = iterations * kWidth * kRollout, .out = out, .resume = true});
    return *this;
  }

  Envs envs;
  Ppo ppo;
};

/// The tolerance is a tenth of one step of Adam, so that a single wrong update shows.
testing::AssertionResult learned_alike(const Trainee& actual, const Trainee& expected,
                                       double tolerance = 1e-4) {
  for (const auto& [name, variable] : expected.ppo.learned()) {
    if (auto verdict = all_close(actual.ppo.learned()[name], variable, tolerance); !verdict)
      return verdict << ", in " << name;
  }
  return testing::AssertionSuccess();
}

/// Gives both batches the same random actions, and adds the episodes that end to `finished`.
void expect_same_steps(Envs& here, Envs& there, int64_t steps, Generator& generator, int64_t& finished) {
  const Space& space = here.spec().action;
  const Shape shape{here.spec().count, space.size()};
  for (int64_t step = 0; step < steps; ++step) {
    SCOPED_TRACE(text("step ", step));
    const Tensor actions =
        space.is_discrete() ? floor(space.choices * generator.uniform(shape)) : 2 * generator.normal(shape);
    const Outcome &expected = here.step(actions), &actual = there.step(actions.to(device()));
    ASSERT_TRUE(all_close(actual.rewards, expected.rewards, 1e-6));
    ASSERT_TRUE(all_close(actual.next_observations, expected.next_observations, 1e-6));
    ASSERT_TRUE(identical(actual.terminated, expected.terminated));
    ASSERT_TRUE(identical(actual.truncated, expected.truncated));
    ASSERT_TRUE(all_close(there.observations(), here.observations(), 1e-6));
  }
  const Episodes expected = here.take_episodes(), actual = there.take_episodes();
  EXPECT_EQ(actual.count, expected.count);
  EXPECT_EQ(actual.total_length, expected.total_length);
  EXPECT_NEAR(actual.total_return, expected.total_return, 1e-6 * std::abs(expected.total_return));
  EXPECT_EQ(there.take_episodes().count, 0);
  finished += expected.count;
}

TEST_F(Training, EnvironmentsStepOnTheDeviceAsOnTheCpu) {
  // A GPU's sines differ in the last place and the acrobot is chaotic, so each stretch starts from one state.
  for (const BuiltInEnvironment& environment : built_in_environments()) {
    // Box2D runs only on the host.
    if (environment.name == "BipedalWalker-v3" || environment.name == "StumpTracks") continue;
    // Those in tensors keep their state in floats, where the last place is far larger than in doubles.
    const int64_t stretch =
        environment.name == "CartPoleSwingUp" || environment.name == "Quadrotor" ? 2 : 105;
    Envs here = environment.make(3, {.seed = 1}),
         there = environment.make(3, {.seed = 1, .device = device()});
    ASSERT_TRUE(there.is_resident()) << environment.name;
    Generator generator(1);
    int64_t finished = 0;
    for (int64_t step = 0; step <= here.spec().max_steps; step += stretch) {
      SCOPED_TRACE(text(environment.name, ", from step ", step));
      ASSERT_NO_FATAL_FAILURE(expect_same_steps(here, there, stretch, generator, finished));
      there.restore(here.save());
    }
    EXPECT_GE(finished, 3) << environment.name;
  }
}

TEST_F(Training, AnInvalidActionIsRefusedOnTheDeviceAndChangesNothing) {
  for (const auto& [name, action] :
       {std::pair{"CartPole-v1", 2.0}, {"CartPole-v1", 0.5}, {"Pendulum-v1", std::nan("")}}) {
    Envs batch = built_in_environment(name).make(2, {.seed = 1, .device = device()});
    const Tensor before = batch.observations(), actions = full({2, 1}, action, DType::float32, device());
    EXPECT_TRUE(throws([&] { batch.step(actions); }, {"invalid action"}));
    EXPECT_TRUE(identical(batch.observations(), before));
  }
}

TEST_F(Training, PpoLearnsWhatItLearnsOnTheCpu) {
  for (const char* name : {"Pendulum-v1", "CartPole-v1"}) {
    Trainee here(name, Device::cpu()), there(name, device());
    here.train_until(3);
    EXPECT_FALSE(learned_alike(there, here));
    EXPECT_TRUE(learned_alike(there.train_until(3), here)) << name;
    EXPECT_EQ(there.ppo.updates(), 3 * 2 * 3);
  }
}

TEST_F(Training, Td3LearnsWhatItLearnsOnTheCpu) {
  const auto learned_on = [](Device where) -> Tensors {
    Envs batch = built_in_environment("Pendulum-v1").make(2, {.seed = 3, .device = where});
    Ddpg agent(batch.spec(), td3({.hidden = {12},
                                  .replay = 20,
                                  .warmup = 10,
                                  .batch = 8,
                                  .noise = {.kind = NoiseKind::ornstein_uhlenbeck},
                                  .device = where}));
    EXPECT_EQ(train(agent, batch, {.steps = 30}).updates, 20);
    return agent.learned();
  };
  const Tensors actual = learned_on(device());
  for (const auto& [name, expected] : learned_on(Device::cpu()))
    EXPECT_TRUE(all_close(actual[name], expected, 1e-4)) << name;
}

TEST_F(Training, SacLearnsWhatItLearnsOnTheCpu) {
  const auto learned_on = [](Device where) -> Tensors {
    Envs batch = built_in_environment("Pendulum-v1").make(2, {.seed = 3, .device = where});
    Sac agent(batch.spec(), {.hidden = {12}, .replay = 20, .warmup = 10, .batch = 8, .device = where});
    EXPECT_EQ(train(agent, batch, {.steps = 30}).updates, 20);
    return agent.learned();
  };
  const Tensors actual = learned_on(device());
  for (const auto& [name, expected] : learned_on(Device::cpu()))
    EXPECT_TRUE(all_close(actual[name], expected, 1e-4)) << name;
}

TEST_F(Training, ACurriculumTeachesWhatItTeachesOnTheCpu) {
  const auto taught_on = [](Device where) {
    Trainee trainee("PointMass3D", where);
    trainee.ppo.weights()["actor.2.bias"].assign(
        full({2}, -1, DType::float32, where));  // It soon hits the wall.
    SelfPacedTeacher teacher({{-4, 0.5, 0}, {4, 8, 4}},
                             {.initial = {{3, 1, 1}}, .update_frequency = 80, .update_offset = 0});
    Curriculum curriculum(trainee.ppo, trainee.envs, teacher);
    train(curriculum, {.steps = 3 * kWidth * kRollout});
    EXPECT_EQ(teacher.history().size(), 2);
    return teacher.distribution().weights();
  };
  EXPECT_TRUE(all_close(taught_on(device()), taught_on(Device::cpu()), 1e-3));
}

TEST_F(Training, HostOnlyEnvironmentsTakeAHostPath) {
  Trainee hosted(envs([] { return Pendulum(); }, kWidth, {.seed = 3, .device = device()})),
      here("Pendulum-v1", Device::cpu());
  EXPECT_FALSE(hosted.envs.is_resident());
  EXPECT_TRUE(learned_alike(hosted.train_until(2), here.train_until(2)));
}

TEST_F(Training, ACheckpointFromOneDeviceContinuesOnTheOther) {
  Trainee unbroken("CartPole-v1", Device::cpu());
  Trainee("CartPole-v1", Device::cpu()).train_until(1, "run");
  Trainee("CartPole-v1", device()).train_until(2, "run");
  EXPECT_TRUE(
      learned_alike(Trainee("CartPole-v1", Device::cpu()).train_until(3, "run"), unbroken.train_until(3)));
}

TEST_F(Training, ResumingOnTheDeviceRepeatsEveryBit) {
  Trainee("Pendulum-v1", device()).train_until(1, "run");
  EXPECT_TRUE(learned_alike(Trainee("Pendulum-v1", device()).train_until(2, "run"),
                            Trainee("Pendulum-v1", device()).train_until(2), 0));
}

TEST_F(Training, ANonFiniteLossStopsTheRunAndKeepsTheCheckpoint) {
  Trainee trainee("Pendulum-v1", device());
  trainee.ppo.weights()["critic.2.bias"].assign(full({1}, 3e38, DType::float32, device()));
  EXPECT_TRUE(throws<NonFiniteError>([&] { trainee.train_until(1, "run"); },
                                     {"PPO's", "loss is not finite", "intact"}));
  EXPECT_EQ(trainee.ppo.updates(), 0);
  EXPECT_EQ(Checkpoint::load("run").run["steps"].item(), 0);
}

}  // namespace
}  // namespace pullback::test
