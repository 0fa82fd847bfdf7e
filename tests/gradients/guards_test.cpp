#include <pullback/algos/ppo.h>
#include <pullback/engine/support/names.h>
#include <pullback/envs/built_in.h>
#include <pullback/runs/guards.h>
#include <pullback/runs/train.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

using Warnings = std::vector<std::string>;

/// Has an optimiser for "dead" and "live", moves "by_hand" itself, and forgets "forgotten".
struct Careless final : Learner {
  void update() override { step(0); }
  void step(double dead_gradient) {
    optimizer.step({{"dead", reals({dead_gradient})}, {"live", reals({0, 1})}});
    weights["by_hand"].assign(weights["by_hand"] + 1);
  }
  int64_t updates() const override { return optimizer.steps(); }
  std::vector<Metric> take_metrics() override { return {}; }
  Tensors gradients() const override { return optimizer.gradients(); }
  Variables learned() const override { return weights; }
  Variables state() const override { return weights; }
  Policy policy() const override { fail("it does not act"); }

  Variables weights = parameters(
      {{"dead", reals({1})}, {"live", reals({1, 1})}, {"by_hand", reals({1})}, {"forgotten", reals({1})}});
  Sgd optimizer{weights.only({"dead", "live"})};
};

TEST(Guards, NameAGradientThatStaysZeroAndAParameterWithNoOptimiserOnce) {
  Careless learner;
  Guards guards(learner);
  Warnings all;
  for (int64_t steps = 0; steps < 10 * Guards::kShortestWait; steps += Guards::kShortestWait / 2) {
    learner.update();
    std::ranges::copy(guards.check(steps), std::back_inserter(all));
    ASSERT_EQ(all.size(), steps < (Guards::kPatience - 1) * Guards::kShortestWait ? 0 : 2) << steps;
  }
  EXPECT_TRUE(all[0].starts_with("the gradient stays exactly zero for dead;")) << all[0];
  EXPECT_TRUE(all[1].starts_with("no optimiser updates forgotten;")) << all[1];
}

TEST(Guards, LetAPassingZeroGo) {
  Careless learner;
  Guards guards(learner);
  learner.weights["forgotten"].assign(reals({2}));
  for (int look = 0; look < 9; ++look) {
    learner.step(look % Guards::kPatience == 0 ? 1 : 0);
    EXPECT_EQ(guards.check(look * Guards::kShortestWait), Warnings{});
  }
}

class GuardedRun : public testing::Test {
 protected:
  void fill_rollout() {
    while (!ppo_.ready()) ppo_.observe(envs_.step(ppo_.act(envs_.observations())));
  }
  void shift(const char* name, double by) const { ppo_.weights()[name].assign(ppo_.weights()[name] + by); }

  Envs envs_ = built_in_environment("Pendulum-v1").make(on_host() ? 250 : 2, {.seed = 1, .device = device()});
  Ppo ppo_{envs_.spec(),
           {.hidden = {2},
            .activation = Activation::relu,
            .rollout = 4,
            .epochs = 1,
            .batch = 500,
            .device = device()}};
};

TEST_F(GuardedRun, WarnsIfPposFirstRatioIsNotOne) {
  for (const double change : {0.0, 0.0, 0.01}) {
    EXPECT_EQ(ppo_.warnings(), Warnings{});
    fill_rollout();
    shift("actor.1.bias", change);
    ppo_.update();
  }
  const Warnings warnings = train(ppo_, envs_, {.steps = 1}).warnings;
  ASSERT_EQ(warnings.size(), 1);
  EXPECT_TRUE(warnings[0].starts_with("PPO's probability ratio is not 1")) << warnings[0];
}

TEST_F(GuardedRun, WarnsIfPposDeviationChangesDuringARolloutButNotBeforeOne) {
  shift("actor.log_std", 0.1);
  fill_rollout();
  ppo_.update();
  EXPECT_EQ(ppo_.warnings(), Warnings{});
  fill_rollout();
  shift("actor.log_std", 0.1);
  ppo_.update();
  EXPECT_EQ(ppo_.warnings().size(), 1);
}

TEST(Guards, ChangeNoBitOfARunAndAreSilentOnAHealthyOne) {
  const auto final_state = [](bool guards) -> Tensors {
    Envs envs =
        built_in_environment("CartPole-v1").make(on_host() ? 250 : 2, {.seed = 1, .device = device()});
    Ppo ppo(envs.spec(), {.hidden = {2}, .rollout = 4, .epochs = 1, .batch = 500, .device = device()});
    EXPECT_EQ(train(ppo, envs, {.steps = 6 * 4 * envs.spec().count, .guards = guards}).warnings, Warnings{});
    return ppo.state();
  };
  const Tensors watched = final_state(true);
  for (const auto& [name, value] : final_state(false)) EXPECT_TRUE(same_bits(watched[name], value)) << name;
}

TEST_F(GuardedRun, ReportsDeadUnitsThroughItsProgressUnlessTheGuardsAreOff) {
  if (!on_host()) GTEST_SKIP() << "the guards wait for thousands of steps";
  shift("critic.0.bias", -100);
  Warnings seen;
  const auto listen = [&](const Progress& progress) { seen = progress.warnings; };
  train(ppo_, envs_, {.steps = 5000, .guards = false, .on_progress = listen});
  EXPECT_EQ(seen, Warnings{});
  train(ppo_, envs_, {.steps = 5000, .on_progress = listen});
  EXPECT_TRUE(
      throws([&] { fail(join(seen)); }, {"zero for critic.0.bias, critic.0.weight, critic.1.weight;"}));
}

}  // namespace
}  // namespace pullback::test
