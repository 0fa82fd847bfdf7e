#include <pullback/autodiff/grad.h>
#include <pullback/envs/built_in.h>
#include <pullback/runs/inspect.h>
#include <pullback/runs/run.h>
#include <pullback/tests/autodiff/planted.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

struct Pair {
  const char *algorithm, *environment;
  std::vector<const char*> settings;
  size_t terms;

  std::shared_ptr<Algorithm> build() const {
    Config config(algorithm, environment);
    for (const char* setting : settings) config.set(setting);
    return build_algorithm(config, device());
  }
};

std::vector<Pair> small_pairs() {
  const std::vector ppo{"hidden=3", "envs=2", "rollout=4", "batch=8", "epochs=1", "lr=0.1", "max_kl=0"};
  const std::vector ddpg{"hidden=3",           "envs=1",       "warmup=6", "batch=4", "replay=16",
                         "updates_per_step=1", "actor_delay=1"};
  return {{"ppo", "Pendulum-v1", ppo, 4},
          {"ppo", "CartPole-v1", ppo, 4},
          {"ddpg", "Pendulum-v1", ddpg, 2},
          {"td3", "Pendulum-v1", ddpg, 2},
          {"sac", "Pendulum-v1", ddpg, 3}};
}

TEST(Losses, OfEveryAlgorithmMatchFiniteDifferences) {
  std::vector<Pair> pairs = small_pairs();
  pairs.push_back(
      {"maml", "Bandit", {"hidden=3", "tasks=1", "episodes=6", "inner_steps=2", "outer=trpo"}, 5});
  pairs.push_back({"spdl", "PointMass2D", {"hidden=3", "envs=2", "rollout=50", "batch=8", "epochs=1"}, 8});
  for (const Pair& pair : pairs) {
    const std::vector<CheckedCase> cases =
        gradcheck(*pair.build(), {.order = on_host() ? 2 : 1, .compiled = true});
    EXPECT_EQ(cases.size(), pair.terms) << pair.algorithm;
    for (const auto& [name, result] : cases)
      EXPECT_TRUE(result.passed()) << pair.algorithm << ", " << name << ": " << result;
  }
}

TEST(Losses, AreThoseThatTheNextUpdateDifferentiatesAndAskingChangesNothing) {
  for (const Pair& pair : small_pairs()) {
    SCOPED_TRACE(pair.algorithm);
    const std::shared_ptr<Algorithm> algorithm = pair.build();
    Learner& learner = algorithm->learner();
    learner.set_progress(0);
    algorithm->collect(Collector::kUnlimited);
    const Tensors before = learner.state();
    const Loss loss = learner.losses().front();
    for (const auto& [name, variable] : learner.state())
      EXPECT_TRUE(same_bits(variable, before[name])) << name;

    const Tensors expected = grad(loss.terms(loss.weights)[loss.name], loss.weights);
    learner.update();
    for (const auto& [name, gradient] : expected)
      EXPECT_TRUE(all_close(learner.gradients()[name], gradient, 1e-5)) << name;
  }
}

/// An agent from outside the library, whose one loss is given.
struct Outsider final : Agent {
  Tensor act(const Tensor& observations) override { return zeros_like(slice(observations, 1, 0, 1)); }
  void observe(const Outcome& outcome) override { rewards = outcome.rewards; }
  bool ready() const override { return true; }
  void update() override {}
  int64_t updates() const override { return 0; }
  std::vector<Metric> take_metrics() override { return {}; }
  Variables learned() const override { return weights; }
  Variables state() const override { return weights; }
  Policy policy() const override { fail("it has no network"); }
  std::vector<Loss> losses() override {
    if (!activation) return {};
    const auto terms = [this](const Tensors& w) {
      return Tensors{{"fit", sum(square(activation(w["w"]) - in_type_of(w, rewards)))}};
    };
    return {{"fit", weights, terms}};
  }

  Variables weights = parameters({{"w", tensor(0.5F, device())}});
  std::function<Tensor(const Tensor&)> activation;
  Tensor rewards;
};

TEST(Losses, OfAUsersAgentAreCheckedAndCanFail) {
  Envs envs = built_in_environment("Pendulum-v1").make(2, {.seed = 1, .device = device()});
  Outsider agent;
  Play play(agent, envs);
  EXPECT_TRUE(throws<InputError>([&] { gradcheck(play, {.order = 2, .compiled = true}); },
                                 {"does not define losses()"}));
  agent.activation = [](const Tensor& x) { return tanh(x); };
  EXPECT_TRUE(gradcheck(play, {.order = 2, .compiled = true}).at(0).result.passed());
  agent.activation = cube([](auto x, auto, auto g) { return 2 * g * x * x; });
  EXPECT_EQ(gradcheck(play, {.order = 2, .compiled = true}).at(0).result.failure.value().op, "cube");
}

TEST(Losses, ExplainWhichTermReachesWhichNetwork) {
  const std::vector<ExplainedLoss> losses = explain(*small_pairs()[0].build(), {.plan = true});
  ASSERT_EQ(losses.size(), 1);
  const Explanation& explanation = losses[0].explanation;
  for (const Explanation::Path& path : explanation.paths) {
    const bool is_reached =
        path.term == "loss" ||
        (path.term == "entropy" ? path.parameter == "actor.log_std"
                                : (path.term == "value_loss") == path.parameter.starts_with("critic"));
    EXPECT_EQ(path.order, is_reached ? 1 : 0) << path.term << ", " << path.parameter;
    EXPECT_EQ(path.norm > 0, is_reached) << path.term << ", " << path.parameter;
  }
  for (const std::string& pass : pass_names())
    EXPECT_NE(losses[0].plan.find("== after " + pass), std::string::npos);
}

}  // namespace
}  // namespace pullback::test
