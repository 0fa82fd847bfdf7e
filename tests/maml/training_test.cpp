#include <pullback/envs/built_in.h>
#include <pullback/tests/maml/families.h>
#include <pullback/tests/runs/random_policy.h>

namespace pullback::test {
namespace {

double metric(const std::vector<Metric>& metrics, const std::string& name) {
  return std::ranges::find(metrics, name, &Metric::name)->value;
}

TEST(Maml, ScalesOnlyTheStepsBeyondThoseItTrained) {
  const Maml maml(lines(), small({.inner_steps = 2, .later_lr_scale = 0}));
  const auto weights_after = [&](int64_t steps) {
    return flatten(stored_tensors(maml.adapt({1}, {.steps = steps}).policy));
  };
  EXPECT_FALSE(identical(weights_after(2), weights_after(1)));
  EXPECT_TRUE(identical(weights_after(3), weights_after(2)));
}

TEST(Maml, LearnsOnAnyDeviceWhatItLearnsOnTheCpu) {
  for (const OuterStep outer : {OuterStep::promp, OuterStep::trpo}) {
    MamlOptions options = small({.outer = outer, .epochs = 2, .cg_damping = 0.1, .cg_iterations = 2});
    options.tasks = 2;
    const EnvironmentType family =
        outer == OuterStep::promp ? EnvironmentType(built_in_environment("Bandit")) : lines();
    Maml there(family, options);
    options.device = Device::cpu();
    Maml here(family, options);
    iterate(there, 2);
    EXPECT_FALSE(all_close(flatten(there.learned()), flatten(here.learned()), 1e-4));
    iterate(here, 2);
    EXPECT_TRUE(all_close(flatten(there.learned()), flatten(here.learned()), 1e-4));
  }
}

TEST(Maml, KeepsTrpoWithinItsTrustRegion) {
  Maml maml(lines(), small({.outer = OuterStep::trpo, .max_kl = 0.002, .cg_iterations = 3}));
  iterate(maml, 1);
  const double kl = metric(maml.take_metrics(), "kl");
  EXPECT_LE(kl, 0.002);
  // Only with the true curvature is the full step the size of the bound.
  EXPECT_GT(kl, 0.002 * 0.5);
}

TEST(Maml, CountsItsStepsEpisodesAndUpdates) {
  Maml maml(lines({.chance_of_ending = 0}), small({.inner_steps = 2, .epochs = 4}));
  EXPECT_TRUE(throws([&] { maml.update(); }, {"collect()"}));
  const auto [steps, is_ready, episodes] = maml.collect(Collector::kUnlimited);
  EXPECT_EQ(steps, 3 * (2 + 1) * 8 * 5);
  maml.update();
  EXPECT_EQ(maml.updates(), 4);
  EXPECT_EQ(episodes.count, 3 * 8);
  EXPECT_EQ(episodes.total_length, 3 * 8 * 5);
  const std::vector<Metric> metrics = maml.take_metrics();
  EXPECT_LT(metric(metrics, "return_before"), 0);
  for (const char* name : {"inner_gradient_norm", "meta_gradient_norm", "kl"})
    EXPECT_GT(metric(metrics, name), 0) << name;
  EXPECT_GT(max(abs(maml.gradients()["actor.0.weight"])).item(), 0);
}

TEST(Maml, AdaptsAPolicyTowardsItsTaskAndKeepsItsOwnWeights) {
  const Maml maml(lines(), small({.test_episodes = 60}));
  const Tensor before = flatten(maml.learned()), start = tensor({0.0F, 1.0F});
  const Adaptation left = maml.adapt({-1}, {.steps = 2}), right = maml.adapt({1}, {.steps = 2});
  EXPECT_LT(left.policy(start).item(), maml.policy()(start).item());
  EXPECT_GT(right.policy(start).item(), maml.policy()(start).item());
  EXPECT_EQ(right.returns.size(), 3);
  EXPECT_TRUE(identical(flatten(maml.learned()), before));
  EXPECT_TRUE(throws<InputError>([&] { maml.adapt({1, 2}, {.steps = 1}); }, {"has 1 elements"}));
  EXPECT_TRUE(throws<InputError>([&] { maml.adapt({1}, {.steps = -1}); }, {"inner steps"}));
  for (const int64_t tasks : {0, (1 << 20) + 1})
    EXPECT_TRUE(throws<InputError>([&] { maml.adaptation_curve(tasks, 1); }, {text("tasks, not ", tasks)}));
}

TEST(Maml, NamesTheTaskAndStepOfAnInnerLoopThatDiverges) {
  for (const Space& action : {Space(Box(1, -1, 1)), Space(Discrete(3))}) {
    for (const double lr : {1e6, 1e38}) {
      const Maml maml(lines({action}), small({.inner_steps = 3, .inner_lr = lr}));
      EXPECT_TRUE(throws<NonFiniteError>([&] { maml.adapt({0.25}, {.steps = 3}); },
                                         {"diverged on the task [0.25] at step 1 of 3", "inner_lr"}));
    }
  }
}

/// Lines whose episodes last five steps. After `ordinary_steps`, each environment pays `prize` for every one.
EnvironmentType lines_that_pay(double prize, int ordinary_steps) {
  struct Lavish : Line {
    double prize = 0;
    int ordinary_steps = 0;

    Step step(In move, Rng& rng, Out observation) {
      const Step usual = Line::step(move, rng, observation);
      return ordinary_steps-- > 0 ? usual : Step{prize};
    }
  };
  return environment([=] { return Lavish{{.chance_of_ending = 0}, prize, ordinary_steps}; });
}

TEST(Maml, SaysWhetherPlayOrTheMetaGradientStoppedBeingFinite) {
  EXPECT_TRUE(throws<NonFiniteError>([] { Maml(lines_that_pay(NAN, 5), small()).adapt({0.25}); },
                                     {"playing the task [0.25] after 1 inner steps", "reward"}));
  // Each reward fits in a float32, but their sum does not.
  EXPECT_TRUE(
      throws<NonFiniteError>([] { Maml(lines_that_pay(3e38, 5), small()).collect(Collector::kUnlimited); },
                             {"on the task [", "way back through its 1 steps", "meta-gradient"}));
}

TEST(Maml, KeepsItsWeightsIfTrposStepIsNotFinite) {
  // The gradient grows as 1 / std and fits in a float32. Its product with a curvature of 1 / std² does not.
  Maml maml(lines_that_pay(1e30, 0), small({.initial_std = 1e-4,
                                            .linear_baseline = false,
                                            .normalize_advantages = false,
                                            .inner_steps = 0,
                                            .outer = OuterStep::trpo}));
  const Tensor before = flatten(maml.learned());
  maml.collect(Collector::kUnlimited);
  EXPECT_TRUE(throws<NonFiniteError>([&] { maml.update(); }, {"TRPO's step is not finite"}));
  EXPECT_TRUE(identical(flatten(maml.learned()), before));
  EXPECT_EQ(maml.updates(), 0);
}

TEST(Maml, RefusesWhatItCannotLearnFrom) {
  struct Endless : Line {
    Spec spec() const { return {.observation = Box(2), .action = action, .task = Box(1, 0, 1)}; }
  };
  struct Long : Line {
    Spec spec() const { return {Box(2), action, /*max_steps=*/1 << 20, Box(1, 0, 1)}; }
  };
  struct Deaf : Line {
    void set_task(int) {}
  };
  EXPECT_TRUE(
      throws<InputError>([] { Maml(built_in_environment("Pendulum-v1")); }, {"task space", "set_task"}));
  EXPECT_TRUE(throws<InputError>([] { Maml(environment([] { return Endless{}; })); }, {"max_steps"}));
  for (const MamlOptions& options : {MamlOptions{.episodes = 17}, {.episodes = 2, .test_episodes = 17}}) {
    EXPECT_TRUE(throws<InputError>([&] { Maml(environment([] { return Long{}; }), options); },
                                   {"episodes times max_steps", "17 times 1048576"}));
  }
  EXPECT_TRUE(
      throws<InputError>([] { Maml(environment([] { return Deaf{}; })).collect(Collector::kUnlimited); },
                         {"void set_task(In task)"}));
  EXPECT_TRUE(
      throws<InputError>([] { Maml(built_in_environment("Bandit"), {.episodes = 1}); }, {"raise episodes"}));
  EXPECT_TRUE(throws<InputError>([] { Maml(lines(), {.min_std = 1}); }, {"below initial_std"}));
  EXPECT_TRUE(
      throws<InputError>([] { Maml(lines(), {.inner_steps = 100, .inner_epochs = 3}); }, {"at most 200"}));
}

}  // namespace
}  // namespace pullback::test
