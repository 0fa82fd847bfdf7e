// PPO with memory, images and masks.
#include <pullback/algos/ddpg.h>
#include <pullback/algos/ppo.h>
#include <pullback/tests/envs/game.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

template <class Environment>
Envs batch_of(int64_t count) {
  return envs([] { return Environment(); }, count, {.seed = 1, .device = device()});
}

std::map<std::string, double> iterate(Ppo& ppo, Envs& envs) {
  while (!ppo.ready()) ppo.observe(envs.step(ppo.act(envs.observations())));
  ppo.update();
  std::map<std::string, double> metrics;
  for (const Metric& metric : ppo.take_metrics()) metrics[metric.name] = metric.value;
  return metrics;
}

TEST(PpoNetworks, LearningSeesThePolicyThatActed) {
  for (const auto& [memory, is_shared] : {std::pair(0, false), {4, false}, {4, true}}) {
    Envs envs = batch_of<Game>(2);
    // Sequences leave a remainder, and cross the ends of episodes.
    Ppo ppo(envs.spec(), {.hidden = {8},
                          .memory = memory,
                          .sequence = 5,
                          .shared_network = is_shared,
                          .rollout = 12,
                          .epochs = 1,
                          .batch = 64,
                          .lr = 0.1,
                          .device = device()});
    for (int iteration = 0; iteration < 3; ++iteration)
      EXPECT_LT(iterate(ppo, envs)["kl"], 1e-6) << memory << ' ' << is_shared << ' ' << iteration;
  }
}

struct Ones {
  static Spec spec() { return {Box(1), Box(1), /*max_steps=*/3}; }
  static void reset(Rng&, Out observation) { observation[0] = 1; }
  static Step step(In, Rng&, Out observation) {
    observation[0] = 1;
    return {};
  }
};

/// Gives the sum of what it has seen.
struct Counter {
  Counter(const std::string& name, int64_t, int64_t) : gain(name + ".gain") {}
  static int64_t state_size() { return 1; }
  Tensors init(Generator& generator) const {
    return {{gain, ones({1}, DType::float32, generator.state().device())}};
  }
  Network::Result operator()(const Tensors& weights, const Tensor& x, const Tensor& state) const {
    const Tensor total = state + sum(x, 1, true);
    return {total * weights[gain], total};
  }
  std::string gain;
};

TEST(PpoNetworks, ATruncatedEpisodeIsValuedWithItsMemoryAndTheNextBeginsBlank) {
  Envs envs = batch_of<Ones>(2);
  Ppo ppo(envs.spec(), {.network = network<Counter>,
                        .rollout = 4,
                        .epochs = 1,
                        .lr = 0,
                        .gamma = 0.5,
                        .lambda = 0,
                        .normalize_observations = false,
                        .normalize_rewards = false,
                        .device = device()});
  // The value at step n of an episode is n, and its target (n + 1) / 2.
  const auto error = [](double n) { return std::pow(n - (n + 1) / 2, 2); };
  EXPECT_NEAR(iterate(ppo, envs)["value_loss"], (error(1) + error(2) + error(3) + error(1)) / 4, 1e-6);
  EXPECT_NEAR(iterate(ppo, envs)["value_loss"], (error(2) + error(3) + error(1) + error(2)) / 4, 1e-6);
}

struct TwoOfFive {
  static Spec spec() { return {Box(1), Discrete(5, 10)}; }
  static void reset(Rng&, Out observation) { observation[0] = 0; }
  static Step step(In action, Rng&, Out observation) {
    observation[0] = 0;
    EXPECT_TRUE(action[0] == 11 || action[0] == 14) << action[0];
    return {};
  }
  static void action_masks(Out allowed) {
    for (int64_t i = 0; i < 5; ++i) allowed[i] = i == 1 || i == 4 ? 1 : 0;
  }
};

TEST(PpoNetworks, MasksHoldInSamplingInTheEntropyAndInThePolicy) {
  Envs envs = batch_of<TwoOfFive>(4);
  Ppo ppo(envs.spec(), {.hidden = {4}, .rollout = 16, .epochs = 1, .device = device()});
  EXPECT_NEAR(iterate(ppo, envs)["entropy"], std::log(2), 1e-5);
  const Policy policy = ppo.policy();
  for (int64_t only = 0; only < 5; ++only) {
    std::vector<float> row(6);
    row[1 + only] = 1;
    EXPECT_EQ(policy(tensor(row)).item(), 10 + only);
  }
  std::array<float, 1> action{};
  EXPECT_EQ(policy.act(std::array<float, 6>{}, action), Policy::Status::allows_nothing);
}

struct Stalemate : TwoOfFive {
  static void action_masks(Out allowed) { std::ranges::fill(allowed, 0); }
};

TEST(PpoNetworks, AMaskThatAllowsNothingIsAnError) {
  EXPECT_TRUE(throws([] { batch_of<Stalemate>(1).observations(); }, {"mask", "allows no"}));
}

TEST(PpoNetworks, PixelsAreStoredAsBytesAndComeBackWhole) {
  Envs envs = batch_of<Game>(2);
  Rollout rollout(9, envs.spec(), zeros({1, 2}, DType::float32, device()), zeros({1, 1}));
  std::vector<Tensor> seen, led_to;
  while (rollout.steps_left() > 0) {
    const Tensor masks = slice(seen.emplace_back(envs.observations()), 1, -5, envs.spec().observation.size());
    const Tensor actions =
        cast(stack({argmax(slice(masks, 1, 0, 3), 1), argmax(slice(masks, 1, 3, 5), 1)}, 1), DType::float32);
    rollout.record_actions(seen.back(), actions, slice(actions, 1, 0, 1));
    const Outcome& outcome = envs.step(actions);
    rollout.record_outcome(outcome);
    led_to.push_back(outcome.next_observations);
  }
  EXPECT_TRUE(identical(rollout.observations(), concatenate(seen, 0)));
  EXPECT_TRUE(identical(rollout.all("next_observations"), concatenate(led_to, 0)));
  EXPECT_EQ(describe(rollout.state()["pixels"].read()), "uint8[18, 50]");
}

TEST(PpoNetworks, EverySizeOfImageHasAnEncoderButTheTiniest) {
  const auto weights_for = [](const std::vector<int64_t>& shape) {
    return Ppo({{Box(shape, {0}, {255}, "uint8"), Discrete(2)}, 1}, {.hidden = {4}, .rollout = 2}).weights();
  };
  for (const auto& shape : {std::vector<int64_t>{84, 84, 4}, {4, 84, 84}}) {
    const Variables weights = weights_for(shape);
    EXPECT_EQ(weights["actor.image0.0.weight"].shape(), Shape({8, 8, 4, 32}));
    EXPECT_EQ(weights["actor.0.weight"].shape(), Shape({7 * 7 * 64, 4}));
  }
  for (int64_t side = 7; side < 84; side += 5)
    EXPECT_LT(weights_for({side, side + 1, 3})["actor.0.weight"].shape()[0], 8000) << side;
  EXPECT_TRUE(throws<InputError>([&] { weights_for({2, 2, 3}); }, {"2 by 2", "too small", "convolve"}));
}

TEST(PpoNetworks, AnAlgorithmWithoutMemoryRefusesANetworkWithIt) {
  EXPECT_TRUE(throws<InputError>(
      [] {
        Ddpg({{Box(1), Box(1, -1, 1)}, 1}, {.network = network<Counter>});
      },
      {"memory", "PPO"}));
}

}  // namespace
}  // namespace pullback::test
