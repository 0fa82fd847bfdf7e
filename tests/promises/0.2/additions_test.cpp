#include <gtest/gtest.h>

#include <pullback/cli/command_line.h>
#include <pullback/pullback.h>

#include "../0.1/own_lesson.h"

namespace {

/// Standing still loses 10 on average.
struct Slide : pb::TensorEnv {
  pb::Spec spec() const override {
    return {.observation = pb::Box(1), .action = pb::Box(1, -1, 1), .max_steps = 10};
  }
  pb::Tensor reset(pb::Generator& generator, int64_t count) const override {
    return generator.normal({count, 1});
  }
  pb::Tensor observe(const pb::Tensor& state) const override { return state; }
  pb::TensorStep step(const pb::Tensor& state, const pb::Tensor& actions, pb::Generator&) const override {
    const pb::Tensor next = state + actions;
    return {.state = next, .rewards = -sum(square(next), 1)};
  }
};

TEST(Additions, ShacLearnsInATensorEnvironment) {
  const pb::EnvironmentType slide = pb::environment([] { return Slide{}; });
  pb::Shac shac(slide, {.hidden = {8}, .seed = 1});
  pb::train(shac, {.steps = 40'000});
  EXPECT_GT(pb::evaluate(shac.policy(), slide).mean_return, -3);
}

TEST(Additions, SacLearnsOnThreads) {
  const pb::EnvironmentType slide = pb::environment([] { return Slide{}; });
  pb::Envs envs = slide.make(4, {.seed = 1});
  pb::ThreadPool threads(2);
  pb::Sac sac(envs.spec(), {.hidden = {16},
                            .layer_norm = true,
                            .warmup = 200,
                            .batch = 32,
                            .actor_lr = 3e-3,
                            .critic_lr = 3e-3,
                            .gamma = 0.5});
  sac.use_threads(&threads);
  pb::train(sac, envs, {.steps = 2000});
  EXPECT_GT(pb::evaluate(sac.policy(), slide).mean_return, -3);
}

TEST(Additions, AProgramHasTheCommandLine) {
  std::vector<std::string> words{"mine", "train", "ppo", "Slide", "--set=memory=2", "--out=mine"};
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  ASSERT_EQ(pb::command_line(
                static_cast<int>(arguments.size()), arguments.data(),
                {.environments = {pb::named_environment("Slide", "slide to 0", [] { return Slide{}; })},
                 .presets = {{"ppo", "Slide", "steps = 32\nenvs = 2\nrollout = 16"}}}),
            0);
  EXPECT_EQ(pb::Policy::load("mine").state_size(), 2);
}

TEST(Additions, AStoredPolicyRemembersAndObeysItsMask) {
  const pb::Policy policy = pb::Policy::load("stored/memory");
  std::vector<float> observation(6 * 6, 200), state(policy.state_size()), action(1),
      scratch(policy.scratch_size());
  observation.insert(observation.end(), {0, 1, 0});
  ASSERT_EQ(policy.step(observation, state, action, scratch), pb::Policy::Status::ok);
  EXPECT_EQ(action[0], 2);
  EXPECT_NE(state, std::vector<float>(3));
}

TEST(Additions, AStoredCurriculumOfTheUsersOwnResumes) {
  OwnLesson own;
  const pb::Progress end = pb::train(
      own.curriculum, {.steps = 2 * OwnLesson::kStoredSteps, .out = "stored/own_curriculum", .resume = true});
  EXPECT_EQ(end.resumed_steps, OwnLesson::kStoredSteps);
  EXPECT_EQ(end.steps, 2 * OwnLesson::kStoredSteps);
}

}  // namespace
