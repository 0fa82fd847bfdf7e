#include "aim.h"
#include "near.h"

namespace {

/// Counts up by its action. It is not trivially copyable, so it saves itself.
struct Counter {
  std::string marks;

  pb::Spec spec() const {
    return {.observation = pb::Box(1, 0, 9),
            .action = pb::Discrete(2),
            .max_steps = 0,
            .task = {},
            .resume = pb::Resume::restore};
  }
  void reset(pb::Rng&, pb::Out observation) {
    marks.clear();
    observation[0] = 0;
  }
  pb::Step step(pb::In action, pb::Rng&, pb::Out observation) {
    if (action[0] == 1) marks += '|';
    observation[0] = static_cast<float>(marks.size());
    return {.reward = action[0], .terminated = marks.size() == 2};
  }
  std::string save() const { return marks; }
  void load(std::string_view saved) { marks = saved; }
};

}  // namespace

TEST(Environments, StepInBatchesAndAreRestored) {
  pb::ThreadPool pool(1);
  pb::Envs envs = pb::envs([] { return Counter{}; }, 2, {.seed = 1, .device = {}, .ranks = {}});
  envs.use_threads(&pool);
  const pb::Tensor actions = pb::tensor({1.0F, 0.0F}, {2, 1});
  envs.step(actions);
  const pb::Tensors saved = envs.save();

  pb::Envs other = pb::environment([] { return Counter{}; }).make(2);
  EXPECT_TRUE(other.restore(saved));
  const pb::Outcome& outcome = other.step(actions);
  EXPECT_TRUE(near(outcome.rewards, {1, 0}));
  EXPECT_TRUE(near(outcome.terminated, {1, 0}));
  EXPECT_TRUE(near(outcome.next_observations, {2, 0}));
  EXPECT_TRUE(near(other.observations(), {0, 0}));
}

TEST(Environments, FillARollout) {
  pb::Envs envs = pb::envs([] { return Aim{.goal = 1}; }, 1);
  const pb::Tensor actions = pb::zeros({1, 1}), log_probs = pb::zeros({1});
  pb::Rollout rollout(4, envs.spec(), actions, log_probs);
  while (rollout.steps_left() > 0) {
    rollout.record_actions(envs.observations(), actions, log_probs);
    rollout.record_outcome(envs.step(actions));
  }
  // Each step pays 1, and the third ends an episode.
  const pb::Tensor values = pb::zeros({4, 1});
  const auto [advantages, returns] =
      pb::generalized_advantages(rollout.rewards(), values, values, rollout.endings(), 0.5, 1);
  EXPECT_TRUE(near(advantages, {1.75, 1.5, 1, 1}));
  EXPECT_TRUE(near(returns, {1.75, 1.5, 1, 1}));

  pb::RewardScaler scaler(1, 0.5);
  const pb::Tensor scaled = scaler.scale(rollout.rewards(), rollout.endings());
  EXPECT_TRUE(near(scaled / scaler.factor().item(), {1, 1, 1, 1}));
}

TEST(Environments, ScoreAPolicy) {
  const pb::Tensors weights{{"actor.0.weight", pb::zeros({1, 1})}, {"actor.0.bias", pb::full({1}, 0.5)}};
  const pb::Policy always_one = pb::Policy::snapshot(
      {.network = pb::Mlp("actor", 1, {}, 1), .weights = weights, .action = Aim::spec().action});
  const pb::EnvironmentType aim = pb::environment([] { return Aim{}; });
  EXPECT_NEAR(pb::evaluate(always_one, aim.make(2), 4).mean_return, 3 * 1.75, 1e-5);

  // The two tasks pay 1 and 2 a step.
  const pb::Evaluation score =
      pb::evaluate(always_one, aim,
                   {.episodes = 2,
                    .seed = 1,
                    .task = [](int64_t episode) { return pb::Task{static_cast<float>(episode)}; },
                    .gamma = 0.5,
                    .mastery_return = 5,
                    .max_steps = 10});
  EXPECT_NEAR(score.mean_return, 4.5, 1e-5);
  EXPECT_NEAR(score.mean_length, 3, 1e-5);
  EXPECT_TRUE(near(score.details["discounted_return"], {1.5 * 1.75}));
  EXPECT_TRUE(near(score.by_name()["mastered_share"], {0.5}));
}
