// A user's own networks, spaces, environments and agents, in the built-in algorithms and the registry.
#include <pullback/algos/ddpg.h>
#include <pullback/algos/ppo.h>
#include <pullback/algos/registry.h>
#include <pullback/envs/built_in.h>
#include <pullback/runs/train.h>
#include <pullback/tests/runs/scratch.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

using OwnParts = InScratchFolder;

/// Shows a gear and a light, and pays for each of three choices that follows from them.
struct Panel {
  float gear = 0, light = 0;

  static Spec spec() {
    return {.observation = Dict({{"gear", Discrete(3, -1)}, {"light", MultiBinary(1)}}),
            .action = MultiDiscrete({3, 2, 4}, {-1, 0, 5}),
            .max_steps = 1};
  }
  void reset(Rng& rng, Out observation) {
    observation[0] = gear = static_cast<float>(rng.integer(3) - 1);
    observation[1] = light = static_cast<float>(rng.integer(2));
  }
  Step step(In action, Rng& rng, Out observation) {
    const int right = int{action[0] == -gear} + int{action[1] == light} + int{action[2] == 7};
    reset(rng, observation);
    return {.reward = static_cast<double>(right), .terminated = true};
  }
};

TEST_F(OwnParts, SpacesOfChoicesAreLearnedAndTravelWithThePolicy) {
  Envs panels = envs([] { return Panel{}; }, 16, {.seed = 1});
  Ppo ppo(panels.spec(), {.hidden = {16}, .rollout = 16, .batch = 128, .lr = 0.01});
  train(ppo, panels, {.steps = 8000, .out = "run", .report = false});
  const Policy policy = Policy::load("run");
  EXPECT_TRUE(policy.observation_space().has_layout_of(Panel::spec().observation));
  EXPECT_TRUE(close(policy(tensor<float>({-1, 1, 0, 0, 1, 1}, {3, 2})), {1, 1, 7, 0, 0, 7, -1, 1, 7}));
  for (const float gear : {2.0F, 0.5F})
    EXPECT_TRUE(throws<NonFiniteError>([&] { policy(tensor<float>({gear, 0}, {2})); }, {"choices"}));
}

TEST_F(OwnParts, ABoardOfThousandsOfChoicesHasAPolicy) {
  const Ppo ppo({{MultiDiscrete(std::vector<int64_t>(3000, 3)), Discrete(2)}, 1},
                {.hidden = {2}, .rollout = 1});
  EXPECT_LE(ppo.policy()(ones({3000})).item(), 1);
}

/// A linear map of the input and its square.
struct Quadratic {
  Quadratic(const std::string& name, int64_t inputs, int64_t outputs)
      : linear(name, 2 * inputs, {}, outputs) {}

  Tensors init(Generator& generator) const { return linear.init(generator, 0.1); }
  Tensor operator()(const Tensors& weights, const Tensor& x) const {
    return linear(weights, concatenate({x, square(x)}, -1));
  }

  Mlp linear;
};

/// Pays for the square of what it shows, which no linear policy can give.
struct Square {
  double shown = 0;

  static Spec spec() { return {Box(1), Box(1, -2, 2), 1}; }
  void reset(Rng& rng, Out observation) { observation[0] = static_cast<float>(shown = rng.uniform(-1, 1)); }
  Step step(In action, Rng& rng, Out observation) {
    const double error = action[0] - shown * shown;
    reset(rng, observation);
    return {.reward = -error * error, .terminated = true};
  }
};

TEST_F(OwnParts, ANetworkIsTrainedAndThenActsWithoutItsType) {
  Envs squares = envs([] { return Square{}; }, 16, {.seed = 1});
  Ppo ppo(squares.spec(),
          {.network = network<Quadratic>, .rollout = 16, .batch = 128, .lr = linear(0.02, 0)});
  train(ppo, squares, {.steps = 20'000, .out = "run", .report = false});
  EXPECT_TRUE(close(Policy::load("run")(tensor<float>({-0.9, 0, 0.5}, {3, 1})), {0.81, 0, 0.25}, 0.1));

  Ddpg ddpg(squares.spec(), {.network = network<Quadratic>, .replay = 256, .warmup = 64, .batch = 16});
  train(ddpg, squares, {.steps = 128, .out = "other", .report = false});
  EXPECT_EQ(ddpg.weights()["critic0.0.weight"].shape(), Shape({4, 1}));
  const Tensor seen = tensor<float>({-0.9, 0, 0.5}, {3, 1});
  Generator unused(1);
  EXPECT_TRUE(close(Policy::load("other")(seen), values(ddpg.sample_step(seen, {}, unused)), 1e-5));
}

TEST_F(OwnParts, ANetworkThatBreaksTheRulesIsNamed) {
  const auto build = [](const std::string& name, int64_t outputs) {
    const NetworkFactory make = [&](const std::string& wanted, int64_t inputs, int64_t needed) {
      return Network(wanted, inputs, needed, Mlp(name.empty() ? wanted : name, inputs, {}, outputs));
    };
    Ppo({Square::spec(), 1}, {.network = make}).policy();
  };
  EXPECT_NO_THROW(build("", 1));
  EXPECT_TRUE(throws<InputError>([&] { build("mine", 1); }, {"actor."}));
  EXPECT_TRUE(throws<InputError>([&] { build("", 2); }, {"actor"}));
}

TEST(Registry, RefusesNamesThatAreTakenOrUnfit) {
  for (const char* name : {"PPO", "maml", "", "a b", "../up"})
    EXPECT_TRUE(throws<InputError>([&] { register_algorithm(named_agent<Ppo, PpoOptions>(name, "")); },
                                   {"algorithm"}))
        << name;
  for (const char* name : {"cartpole-v1", "", "a/b", "python.Hopper-v5"}) {
    EXPECT_TRUE(throws<InputError>(
        [&] { register_environment(named_environment(name, "", [] { return Square{}; })); }, {"environment"}))
        << name;
  }
}

}  // namespace
}  // namespace pullback::test
