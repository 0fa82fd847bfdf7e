#include <cfloat>

#include <pullback/algos/ddpg.h>
#include <pullback/autodiff/grad.h>
#include <pullback/tests/envs/scripted.h>
#include <pullback/tests/nn/plain_mlp.h>

namespace pullback::test {
namespace {

DdpgOptions tiny(DdpgOptions options) {
  options.hidden = {8};
  options.activation = Activation::tanh;
  options.replay = 64;
  options.batch = 4;
  options.device = device();
  return options;
}

void play(Ddpg& agent, Envs& batch, int steps) {
  for (int step = 0; step < steps; ++step) {
    agent.observe(batch.step(agent.act(batch.observations())));
    if (agent.ready()) agent.update();
  }
}

Numbers plain_network(const PlainWeights& weights, const std::string& name, const Numbers& x) {
  return plain_layer(weights, name + ".1", plain_features(weights, name, 1, x));
}

double plain_action(const PlainWeights& weights, double x) {
  return std::tanh(plain_network(weights, "actor", {x})[0]);
}

double plain_q(const PlainWeights& weights, int critic, double x, double action) {
  return plain_network(weights, text("critic", critic), {x, action})[0];
}

/// Requires each gradient to match central differences of a plain implementation.
void expect_gradients(const Tensors& gradients, PlainWeights weights,
                      const std::function<double(const PlainWeights&)>& loss) {
  constexpr double kStep = 1e-6;
  for (const auto& [name, gradient] : gradients) {
    Numbers expected;
    for (double& weight : weights.at(name)) {
      const double centre = std::exchange(weight, weight + kStep), above = loss(weights);
      weight = centre - kStep;
      expected.push_back((above - loss(weights)) / (2 * kStep));
      weight = centre;
    }
    EXPECT_TRUE(close(gradient, expected, 1e-5)) << name;
  }
}

TEST(Ddpg, LossesAndGradientsMatchAPlainImplementation) {
  const Numbers x{0.3, -1, 2}, actions{0.5, -0.2, 1}, rewards{1, -2, 0.5}, next{0.1, 0.7, -1.5},
      smoothing{0.1, 3, -0.2};
  const auto column = [](const Numbers& numbers) { return cast(reals(numbers, {3, 1}), DType::float32); };
  const Transitions batch{column(x), column(actions), squeeze(column(rewards), 1), integers({0, 0, 1}) == 1,
                          column(next)};
  for (const int critics : {1, 2}) {
    const BatchSpec spec{{Box(1), Box(1, -1, 1)}, 1};
    const Ddpg agent(spec, tiny({.gamma = 0.9, .critics = critics})),
        other(spec, tiny({.critics = critics, .seed = 1}));
    const PlainWeights weights = plain(agent.weights()), slow = plain(other.weights());
    Numbers goals = rewards;
    for (int row = 0; row < 2; ++row) {
      const double action = std::clamp(plain_action(slow, next[row]) + smoothing[row], -1.0, 1.0);
      goals[row] +=
          0.9 * std::min(plain_q(slow, 0, next[row], action), plain_q(slow, critics - 1, next[row], action));
    }
    const auto critic_loss = [&](const PlainWeights& at) {
      double total = 0;
      for (int i = 0; i < 3 * critics; ++i)
        total += std::pow(plain_q(at, i / 3, x[i % 3], actions[i % 3]) - goals[i % 3], 2);
      return total / 3;
    };
    const auto actor_loss = [&](const PlainWeights& at) {
      double total = 0;
      for (const double state : x) total -= plain_q(at, 0, state, plain_action(at, state));
      return total / 3;
    };

    const Tensor targets = agent.target_values(other.weights(), batch, column(smoothing));
    EXPECT_TRUE(close(targets, goals, 1e-5));
    EXPECT_FALSE(targets.tracked());
    const Tensor of_critic = agent.critic_loss(agent.weights(), batch, targets)["critic_loss"];
    const Tensor of_actor = agent.actor_loss(agent.weights(), batch.observations);
    EXPECT_TRUE(close(stack({of_critic, of_actor}, 0), {critic_loss(weights), actor_loss(weights)}, 1e-5));
    expect_gradients(grad(of_critic, agent.weights().starting_with("critic")), weights, critic_loss);
    expect_gradients(grad(of_actor, agent.weights().starting_with("actor")), weights, actor_loss);
  }
}

TEST(Ddpg, AnUpdateMovesEachNetworkAtItsOwnRateAndTheTargetsByTau) {
  Envs batch = scripted(5);
  Ddpg agent(batch.spec(), tiny({.warmup = 3, .actor_lr = 0.01, .critic_lr = 0.1, .tau = 0.25}));
  const Tensors before = agent.weights();
  play(agent, batch, 3);
  EXPECT_EQ(agent.updates(), 0);
  play(agent, batch, 1);
  EXPECT_EQ(agent.updates(), 1);
  EXPECT_EQ(agent.gradients().names(), before.names());
  EXPECT_GT(max(abs(agent.gradients()["actor.1.bias"])).item(), 0);
  for (const auto& [name, gradient] : agent.gradients()) {
    // Adam's first step is its rate times the gradient's sign.
    const Tensor step = (name.starts_with("actor") ? 0.01 : 0.1) * gradient / (abs(gradient) + 1e-8);
    EXPECT_TRUE(all_close(agent.weights()[name], before[name] - step, 1e-6)) << name;
    EXPECT_TRUE(all_close(agent.targets()[name], before[name] - 0.25 * step, 1e-6)) << name;
  }
}

TEST(Ddpg, Td3DelaysTheActorWhateverTheNumberOfEnvironments) {
  const int updates = on_host() ? 1000 : 20;
  for (const int count : {1, 3, 4}) {
    Envs batch = scripted(5, {}, count);
    const int steps = updates / count + 2;
    Ddpg agent(batch.spec(), tiny(td3({.warmup = steps * count - updates})));
    play(agent, batch, steps);
    EXPECT_EQ(agent.updates(), updates);
    EXPECT_EQ(agent.state()["actor_adam.steps"].item(), updates / 2);
  }
}

TEST(Ddpg, KeepsAFractionalRateOfUpdates) {
  Envs batch = scripted(5, {}, 2);
  Ddpg agent(batch.spec(), tiny({.warmup = 4, .updates_per_step = 0.125}));
  EXPECT_EQ(agent.steps_until_ready(), 6);
  EXPECT_TRUE(throws([&] { agent.update(); }, {"ready()"}));
  play(agent, batch, 14);
  EXPECT_EQ(agent.updates(), 3);
}

TEST(Ddpg, AddsNoiseOnTheUnitScaleOfAsymmetricBoundsAndStoresWhatItDid) {
  for (const auto& [output, noise, action] :
       {std::array{0.0, 0.0, 6.0}, {0.5, 0.0, 8.0}, {0.5, 0.25, 9.0}, {0.5, 1.0, 10.0}, {-0.5, -1.0, 2.0}}) {
    Ddpg agent({{Box(1), Box(1, 2, 10)}, 1}, tiny({.warmup = 0, .noise = {.mean = noise, .std = 0}}));
    const Variable &weight = agent.weights()["actor.1.weight"], &bias = agent.weights()["actor.1.bias"];
    weight.assign(zeros_like(weight));
    bias.assign(full_like(bias, std::atanh(output)));
    EXPECT_TRUE(close(agent.act(ones({1, 1}, DType::float32, device())), {action}, 1e-6));
    EXPECT_TRUE(close(agent.state()["replay.latest_actions"], {(action - 6) / 4}, 1e-6));
    EXPECT_TRUE(close(agent.policy()(ones({1, 1})), {6 + 4 * output}, 1e-6));
  }
}

TEST(Ddpg, WarmsUpWithUniformActions) {
  Ddpg agent({{Box(1), Box(1, 2, 10)}, 64}, tiny({}));
  std::vector<Tensor> drawn(30);
  for (Tensor& actions : drawn) actions = agent.act(zeros({64, 1}, DType::float32, device()));
  EXPECT_TRUE(close(mean(stack(drawn, 0)), {6}, 0.05));
  EXPECT_TRUE(close(variance(stack(drawn, 0)), {64.0 / 12}, 0.1));
}

TEST(Ddpg, RefusesWhatItCannotLearnBeforeTheFirstStep) {
  const auto with = [](const Space& action, const DdpgOptions& options = {}) {
    return [=] { Ddpg({{Box(1), action}, 8}, options); };
  };
  EXPECT_TRUE(throws<InputError>(with(Discrete(3)), {"continuous", "Discrete(3)"}));
  EXPECT_TRUE(throws<InputError>(with(Box(1, -FLT_MAX, FLT_MAX)), {"[-3.40282e+38, 3.40282e+38]"}));
  EXPECT_TRUE(throws<InputError>(with(Box(1)), {"[-inf, inf]"}));
  EXPECT_TRUE(throws<InputError>(with(Box({0, 0}, {1, INFINITY})), {"element 1", "[0, inf]"}));
  EXPECT_TRUE(
      throws<InputError>(with(Box(1, 0, 1), {.replay = 10, .batch = 11}), {"batch (11)", "replay (10)"}));
  EXPECT_TRUE(throws<InputError>(with(Box(1, 0, 1), {.replay = 4, .batch = 4}), {"8 environments"}));
  const NoiseOptions overshooting{.kind = NoiseKind::ornstein_uhlenbeck, .attraction = 0.6, .time_step = 2};
  EXPECT_TRUE(throws<InputError>(with(Box(1, 0, 1), {.noise = overshooting}),
                                 {"noise_attraction times noise_time_step"}));
}

TEST(Ddpg, RefusesObservationsThatWouldBroadcast) {
  Ddpg agent({{Box(2), Box(1, -1, 1)}, 3}, tiny({}));
  for (const Shape& shape : {Shape{1, 2}, Shape{2}}) {
    EXPECT_TRUE(throws([&] { agent.act(zeros(shape, DType::float32, device())); },
                       {"act", "must be [3, 2]", text("float32", shape)}));
  }
}

TEST(Ddpg, RestartsItsNoiseAfterEitherKindOfEnding) {
  const NoiseOptions drift{.kind = NoiseKind::ornstein_uhlenbeck, .mean = 1, .std = 0, .attraction = 0.5};
  Ddpg agent({{Box(1), Box(1, -1, 1)}, 3}, tiny({.warmup = 0, .noise = drift}));
  for (const auto& [name, weight] : agent.weights()) weight.assign(zeros_like(weight));
  const Tensor seen = zeros({3, 1}, DType::float32, device()), rewards = squeeze(seen, 1),
               lane = integers({0, 1, 2});
  EXPECT_TRUE(close(agent.act(seen), {0.5, 0.5, 0.5}));
  EXPECT_TRUE(throws(
      [&] {
        agent.observe({rewards, lane == 0, tensor(true, device()), seen});
      },
      {"bool[3]", "bool[]"}));
  agent.observe({rewards, lane == 0, lane == 1, seen});
  EXPECT_TRUE(close(agent.act(seen), {0.5, 0.5, 0.75}));
}

TEST(Ddpg, DecaysItsNoiseOnlyAfterTheWarmUp) {
  Envs batch = scripted(5);
  Ddpg agent(batch.spec(), tiny({.warmup = 4, .noise = {.std = 1, .decay = 0.5}}));
  play(agent, batch, 6);
  EXPECT_EQ(agent.state()["noise.deviation"].item(), 0.25);
}

TEST(Ddpg, GivesEachNetworkItsOwnClippingAndDecay) {
  // A gradient that is clipped far below Adam's epsilon moves nothing, and leaves the decay to be seen.
  Envs batch = scripted(5);
  Ddpg agent(batch.spec(), tiny({.warmup = 0,
                                 .actor_lr = 0.1,
                                 .critic_lr = 0.1,
                                 .actor_max_norm = 1e-15,
                                 .critic_max_norm = 2e-15,
                                 .actor_weight_decay = 1,
                                 .critic_weight_decay = 2}));
  const Tensors before = agent.weights();
  play(agent, batch, 1);
  for (const auto& [name, weight] : before) {
    EXPECT_TRUE(all_close(agent.weights()[name], (name.starts_with("actor") ? 0.9 : 0.8) * weight, 1e-6))
        << name;
  }
}

TEST(Ddpg, LearnsFromClippedRewardsAsIfThoseWerePaid) {
  const auto learned_from = [](const Numbers& rewards, double limit) {
    Envs batch = scripted(4, [=](int count, Out, Step& step) { step.reward = rewards[count % 3]; });
    Ddpg agent(batch.spec(), tiny({.warmup = 3, .reward_clip = limit}));
    play(agent, batch, 8);
    return plain(agent.weights());
  };
  EXPECT_EQ(learned_from({0.5, -100, 3}, 2), learned_from({0.5, -2, 2}, 0));
  EXPECT_NE(learned_from({0.5, -100, 3}, 0), learned_from({0.5, -2, 2}, 0));
}

TEST(Ddpg, ClipsTheNoiseOnItsTargets) {
  const auto learned_with = [](double deviation, double limit) {
    Envs batch = scripted(5);
    Ddpg agent(batch.spec(), tiny({.warmup = 2, .target_noise = deviation, .target_noise_clip = limit}));
    play(agent, batch, 6);
    return plain(agent.weights());
  };
  EXPECT_EQ(learned_with(1, 0), learned_with(0, 0));
  EXPECT_NE(learned_with(1, 0.5), learned_with(0, 0));
}

}  // namespace
}  // namespace pullback::test
