#include <pullback/algos/ppo.h>
#include <pullback/envs/built_in.h>
#include <pullback/tests/algos/plain_advantages.h>
#include <pullback/tests/envs/scripted.h>

namespace pullback::test {
namespace {

/// Shows a cue of 100, 200 or 300, and pays for the matching one of three choices, or for a number near a
/// hundredth of it. The cue is useless unless it is normalised.
struct Cue {
  bool is_discrete = false;
  float wanted = 0;

  Spec spec() const { return {Box(1), is_discrete ? Space(Discrete(3)) : Space(Box(1, 0.5, 3.5))}; }
  void reset(Rng& rng, Out observation) {
    wanted = static_cast<float>(rng.integer(3) + 1);
    observation[0] = 100 * wanted;
  }
  Step step(In action, Rng&, Out observation) const {
    observation[0] = 0;
    return {-std::abs(action[0] + (is_discrete ? 1.0 : 0.0) - wanted), true};
  }
};

/// PPO with small networks, and the loop that a host program would write around it.
struct Learner {
  Learner(Envs batch, const PpoOptions& options) : envs(std::move(batch)), ppo(envs.spec(), small(options)) {}

  static PpoOptions small(PpoOptions options) {
    options.hidden = {16};
    options.device = device();
    return options;
  }

  void step() { ppo.observe(envs.step(ppo.act(envs.observations()))); }
  void collect() {
    while (!ppo.ready()) step();
  }
  /// Returns the means over those iterations.
  std::map<std::string, double> iterate(int iterations = 1) {
    for (int iteration = 0; iteration < iterations; ++iteration) {
      collect();
      ppo.update();
    }
    std::map<std::string, double> metrics;
    for (const Metric& metric : ppo.take_metrics()) metrics[metric.name] = metric.value;
    return metrics;
  }
  /// The critic's values of observations of one number, by plain loops.
  Numbers plain_values(Numbers observations) const {
    const auto weights = plain(ppo.weights());
    for (double& x : observations)
      x = plain_layer(weights, "critic.1", plain_features(weights, "critic", 1, {x}))[0];
    return observations;
  }

  Envs envs;
  Ppo ppo;
};

constexpr const char* kBothKinds[] = {"Pendulum-v1", "CartPole-v1"};

Envs built_in(const char* name, int64_t count = 4) {
  return built_in_environment(name).make(count, {.seed = 1, .device = device()});
}

TEST(Ppo, VisitsEveryRowOnceAnEpoch) {
  // With no learning, the mean over a whole epoch's minibatches is that over the rollout.
  const auto value_loss = [](int64_t batch, int64_t epochs) {
    Learner learner(built_in("Pendulum-v1"), {.rollout = 6, .epochs = epochs, .batch = batch, .lr = 0});
    return learner.iterate()["value_loss"];
  };
  for (const int64_t batch : {1, 8}) EXPECT_NEAR(value_loss(batch, 3) / value_loss(24, 1), 1, 1e-5);
}

TEST(Ppo, LearnsBothKindsOfActionWithSeparateOrSharedNetworks) {
  for (const bool is_discrete : {false, true}) {
    for (const bool shared : {false, true}) {
      Learner learner(envs([=] { return Cue{is_discrete}; }, 32, {.device = device()}),
                      {.shared_network = shared, .rollout = 8, .epochs = 2, .lr = linear(0.02, 0)});
      for (int iteration = 0; iteration < 80; ++iteration) {
        learner.ppo.set_progress(iteration / 80.0);
        learner.iterate();
      }
      const Tensor actions = learner.ppo.policy()(tensor({100.0F, 200.0F, 300.0F}, {3, 1}));
      EXPECT_TRUE(
          close(actions - reshape(arange(3, DType::float32), {3, 1}) - (is_discrete ? 0 : 1), {0, 0, 0}, 0.1))
          << "discrete " << is_discrete << ", shared " << shared;
    }
  }
}

TEST(Ppo, TheFirstPassHasARatioOfOneEvenAsTheNormaliserMoves) {
  for (const char* name : kBothKinds) {
    Learner learner(built_in(name), {.rollout = 16, .epochs = 1, .lr = 0.05, .clip = 1e-4});
    for (int iteration = 0; iteration < 4; ++iteration) {
      auto metrics = learner.iterate();
      EXPECT_NEAR(metrics["kl"], 0, 1e-7);
      EXPECT_EQ(metrics["clip_share"], 0);
      EXPECT_NEAR(metrics["policy_loss"], 0, 1e-5);  // The mean of standardised advantages
    }
  }
}

TEST(Ppo, LearnsFromTheAdvantagesOfWhatItSaw) {
  // Episodes end by turns in a termination after 2 steps and at the limit of 3.
  const auto script = [ends = false](int count, Out, Step& step) mutable {
    step = {.reward = count * 0.5, .terminated = count == 2 && (ends = !ends)};
  };
  Learner learner(scripted(3, script), {.rollout = 6,
                                        .epochs = 1,
                                        .gamma = 0.9,
                                        .lambda = 0.7,
                                        .normalize_rewards = false,
                                        .normalize_advantages = false});
  const PlainRollout rollout{1,
                             {0.5, 1, 0.5, 1, 1.5, 0.5},
                             learner.plain_values({0, 1, 0, 1, 2, 0}),
                             learner.plain_values({1, 2, 1, 2, 3, 1}),
                             {0, 1, 0, 0, 0, 0},
                             {0, 0, 0, 0, 1, 0}};
  const Numbers advantages = rollout.advantages(0.9, 0.7);
  Numbers returns = advantages;
  for (size_t row = 0; row < returns.size(); ++row) returns[row] += rollout.values[row];
  const double centre = plain_mean(advantages), spread = plain_variance(advantages);

  auto metrics = learner.iterate();
  EXPECT_NEAR(metrics["policy_loss"], -centre, 1e-5);
  EXPECT_NEAR(metrics["value_loss"], spread + centre * centre, 1e-5);
  EXPECT_NEAR(metrics["explained_variance"], 1 - spread / plain_variance(returns), 1e-5);
}

TEST(Ppo, BootstrapsOnlyRewardedTerminationsFromTheMeanValue) {
  // Episodes of two steps end by turns in a reward of 3 and a penalty of 2.
  const auto script = [won = false](int count, Out, Step& step) mutable {
    step = count == 1 ? Step{.reward = 0.5} : Step{.reward = (won = !won) ? 3.0 : -2.0, .terminated = true};
  };
  Learner learner(scripted(3, script), {.rollout = 4,
                                        .epochs = 1,
                                        .gamma = 0.9,
                                        .lambda = 0.7,
                                        .bootstrap_success = true,
                                        .normalize_rewards = false,
                                        .normalize_advantages = false});
  const Numbers values = learner.plain_values({0, 1, 0, 1});
  ASSERT_GT(std::abs(plain_mean(values)), 0.01);
  const PlainRollout rollout{1,
                             {0.5, 3 + 0.9 * plain_mean(values), 0.5, -2},
                             values,
                             learner.plain_values({1, 2, 1, 2}),
                             {0, 1, 0, 1},
                             {0, 0, 0, 0}};
  const Numbers advantages = rollout.advantages(0.9, 0.7);
  const double centre = plain_mean(advantages);

  auto metrics = learner.iterate();
  EXPECT_NEAR(metrics["policy_loss"], -centre, 1e-5);
  EXPECT_NEAR(metrics["value_loss"], plain_variance(advantages) + centre * centre, 1e-5);
}

TEST(Ppo, LearnsFromClippedRewardsAsIfThoseWerePaid) {
  const auto learned_from = [](const Numbers& rewards, double limit) {
    const auto script = [=](int count, Out, Step& step) { step.reward = rewards[count % 3]; };
    Learner learner(scripted(4, script), {.rollout = 6, .epochs = 1, .reward_clip = limit});
    learner.iterate(2);
    return plain(learner.ppo.learned());
  };
  EXPECT_EQ(learned_from({0.5, -100, 3}, 2), learned_from({0.5, -2, 2}, 0));
  EXPECT_NE(learned_from({0.5, -100, 3}, 0), learned_from({0.5, -2, 2}, 0));
}

TEST(Ppo, RecomputesAdvantagesWithTheCriticThatAnEpochLeaves) {
  const auto learner = [](int64_t epochs) {
    const auto script = [](int count, Out, Step& step) { step = {.reward = 0.5 * count}; };
    return std::make_unique<Learner>(scripted(2, script), PpoOptions{.rollout = 3,
                                                                     .epochs = epochs,
                                                                     .lr = 0.03,
                                                                     .gamma = 0.9,
                                                                     .lambda = 0.7,
                                                                     .recompute_advantages = true,
                                                                     .normalize_observations = false,
                                                                     .normalize_rewards = false});
  };
  const auto once = learner(1), twice = learner(2);
  const double first = once->iterate()["value_loss"];
  const PlainRollout rollout{
      1, {0.5, 1, 0.5}, once->plain_values({0, 1, 0}), once->plain_values({1, 2, 1}), {0, 0, 0}, {0, 1, 0}};
  const Numbers advantages = rollout.advantages(0.9, 0.7);
  const double second = plain_variance(advantages) + std::pow(plain_mean(advantages), 2);
  EXPECT_NEAR(twice->iterate()["value_loss"], (first + second) / 2, 1e-5);
}

TEST(Ppo, ALastMinibatchOfOneRowKeepsEverythingFinite) {
  Learner learner(built_in("Pendulum-v1", 1), {.rollout = 5, .epochs = 3, .batch = 4});
  for (const auto& [name, value] : learner.iterate(2)) EXPECT_TRUE(std::isfinite(value)) << name;
  EXPECT_EQ(learner.ppo.updates(), 2 * 3 * 2);
  for (const auto& [name, weight] : learner.ppo.weights())
    EXPECT_TRUE(std::isfinite(sum(weight).item())) << name;
}

TEST(Ppo, StopsAnUpdateOnceTheDivergencePassesItsLimit) {
  const auto updates = [](double max_kl) {
    Learner learner(built_in("Pendulum-v1"), {.rollout = 16, .epochs = 5, .lr = 0.01, .max_kl = max_kl});
    learner.iterate(2);
    return learner.ppo.updates();
  };
  EXPECT_EQ(updates(1e-6), 2 * 2);  // The first minibatch has not diverged at all.
  EXPECT_EQ(updates(1e6), 2 * 5);
}

TEST(Ppo, TheEntropyBonusWidensAPolicyThatNothingElseMoves) {
  // One row has a standardised advantage of 0, and under a constant gradient Adam moves by its rate.
  for (const double bonus : {0.0, 0.1}) {
    Learner learner(scripted(5),
                    {.initial_std = 2, .rollout = 1, .epochs = 3, .lr = 0.01, .entropy_weight = bonus});
    learner.iterate();
    EXPECT_TRUE(close(learner.ppo.weights()["actor.log_std"], {std::log(2) + (bonus > 0 ? 0.03 : 0)}, 1e-5));
  }
}

TEST(Ppo, TheDeviationIsHeldAtItsFloor) {
  // Every miss is punished, so the deviation has nowhere to go but down.
  const auto learned_log_std = [](Schedule min_std) {
    Learner learner(envs([] { return Cue{}; }, 64, {.device = device()}),
                    {.initial_std = 0.5, .min_std = min_std, .rollout = 4, .epochs = 4, .lr = 0.02});
    for (const double progress : {0.0, 0.25, 0.5}) {
      learner.ppo.set_progress(progress);
      learner.iterate(5);
    }
    return learner.ppo.weights()["actor.log_std"].item();
  };
  EXPECT_LT(learned_log_std(0), std::log(0.3));
  EXPECT_NEAR(learned_log_std(0.4), std::log(0.4), 1e-6);
  EXPECT_NEAR(learned_log_std(0.6), std::log(0.5), 1e-6);
  EXPECT_NEAR(learned_log_std(linear(0.5, 0.3)), std::log(0.4), 1e-6);
}

TEST(Ppo, AnnealsItsRatesAndItsClipAfterCompiling) {
  const auto run = [](const PpoOptions& options, double progress) {
    Learner learner(built_in("Pendulum-v1"), options);
    learner.ppo.set_progress(progress);
    learner.iterate();
    return plain(learner.ppo.weights());
  };
  const PpoOptions annealed{.rollout = 16, .lr = linear(0.125, 0), .clip = linear(0.25, 0)};
  EXPECT_EQ(run(annealed, 0.75), run({.rollout = 16, .lr = 0.03125, .clip = 0.0625}, 0));

  Learner learner(built_in("Pendulum-v1"), annealed);
  EXPECT_TRUE(throws([&] { Learner(built_in("Pendulum-v1"), annealed).iterate(); }, {"set_progress"}));
  learner.ppo.set_progress(0);
  learner.iterate();
  const PlainWeights before = plain(learner.ppo.weights());
  learner.ppo.set_progress(1);
  learner.iterate();
  EXPECT_EQ(plain(learner.ppo.weights()), before);
}

TEST(Ppo, TheCriticHasItsOwnRate) {
  Learner learner(built_in("CartPole-v1"),
                  {.rollout = 16, .epochs = 1, .lr = 0.01, .critic_lr_scale = 3, .adam_epsilon = 1e-12});
  const Tensors before = learner.ppo.weights();
  learner.iterate();
  for (const auto& [name, weight] : learner.ppo.weights())  // Adam's first step is its rate.
    EXPECT_TRUE(close(max(abs(weight - before[name])), {name.starts_with("critic") ? 0.03 : 0.01}, 1e-6))
        << name;
}

TEST(Ppo, ExploresWithinTheBoundsWithFreshNoise) {
  Learner learner(envs([] { return Cue{}; }, 500, {.device = device()}),
                  {.initial_std = 2, .rollout = 2, .epochs = 1, .lr = 0});
  Numbers previous;
  for (int step = 0; step < 4; ++step) {
    const Tensor actions = learner.ppo.act(learner.envs.observations());
    EXPECT_EQ(min(actions).item(), 0.5);
    EXPECT_EQ(max(actions).item(), 3.5);
    const Numbers sides = values(actions > 2);
    if (step > 0) {
      EXPECT_TRUE(close(mean(abs(reals(sides) - reals(previous))), {0.5}, 0.12));  // Five standard errors
    }
    previous = sides;
    learner.ppo.observe(learner.envs.step(actions));
    if (learner.ppo.ready()) learner.ppo.update();
  }
}

TEST(Ppo, TheSameSeedGivesTheSameBits) {
  for (const char* name : kBothKinds) {
    const auto state_after = [&](uint64_t seed) {
      Learner learner(built_in(name), {.rollout = 16, .epochs = 2, .batch = 24, .seed = seed});
      learner.iterate(3);
      return plain(learner.ppo.state());
    };
    EXPECT_EQ(state_after(1), state_after(1));
    EXPECT_NE(state_after(1).at("actor.0.weight"), state_after(2).at("actor.0.weight"));
  }
}

TEST(Ppo, ItsStateIsEnoughToContinueInTheMiddleOfARollout) {
  for (const char* name : kBothKinds) {
    Learner original(built_in(name), {.rollout = 16, .epochs = 2, .batch = 24, .seed = 1});
    Learner copy(built_in(name), {.rollout = 16, .epochs = 2, .batch = 24, .seed = 2});
    original.iterate(2);
    for (int step = 0; step < 5; ++step) original.step();
    assign(copy.ppo.state(), original.ppo.state());
    copy.envs.restore(original.envs.save());
    EXPECT_EQ(copy.iterate(2), original.iterate(2));
    EXPECT_EQ(plain(copy.ppo.state()), plain(original.ppo.state()));
  }
}

TEST(Ppo, RefusesCallsOutOfOrderAndWrongShapes) {
  Learner learner(built_in("CartPole-v1"), {.rollout = 2});
  Ppo& ppo = learner.ppo;
  Outcome outcome = learner.envs.step(zeros({4, 1}, DType::float32, device()));
  EXPECT_TRUE(throws([&] { ppo.observe(outcome); }, {"call act() first"}));
  EXPECT_TRUE(throws([&] { ppo.update(); }, {"not full"}));
  EXPECT_TRUE(throws([&] { ppo.act(zeros({1, 4})); }, {"[4, 4]", "[1, 4]"}));
  ppo.act(learner.envs.observations());
  outcome.terminated = tensor(true, device());
  EXPECT_TRUE(throws([&] { ppo.observe(outcome); }, {"bool[]"}));
  learner.collect();
  EXPECT_TRUE(throws([&] { learner.step(); }, {"call update()"}));
}

TEST(Ppo, AHostsNonFiniteValuesAreNamedBeforeAnythingIsLearned) {
  for (const std::string spoiled : {"observation", "reward"}) {
    Learner learner(built_in("CartPole-v1"), {.rollout = 1});
    learner.iterate(2);
    const PlainWeights before = plain(learner.ppo.learned());
    const auto given = [&](const char* what, const Tensor& x) { return spoiled == what ? x * NAN : x; };
    Outcome outcome = learner.envs.step(learner.ppo.act(given("observation", learner.envs.observations())));
    outcome.rewards = given("reward", outcome.rewards);
    learner.ppo.observe(outcome);
    EXPECT_TRUE(throws<NonFiniteError>([&] { learner.ppo.update(); }, {spoiled + " given to PPO"}));
    EXPECT_EQ(plain(learner.ppo.learned()), before);
  }
}

TEST(Ppo, RefusesOptionsOutOfRange) {
  const BatchSpec spec{{Box(1), Box(1)}, 8};
  EXPECT_TRUE(throws<InputError>([&] { Ppo(spec, {.gamma = 1.5}); }, {"gamma", "from 0 to 1", "1.5"}));
  EXPECT_TRUE(throws<InputError>([&] { Ppo(spec, {.rollout = 0}); }, {"rollout"}));
  EXPECT_TRUE(throws<InputError>([&] { Ppo(spec, {.lr = linear(1, NAN)}); }, {"lr"}));
  EXPECT_TRUE(throws<InputError>([&] { Ppo(spec, {.rollout = 1 << 24}); }, {"rollout times"}));
}

TEST(WithoutChanging, RestoresAfterAnException) {
  const Variables state = variables({{"x", reals({1})}});
  const auto spoil = [&]() -> int {
    state["x"].assign(reals({2}));
    fail("halfway");
  };
  EXPECT_TRUE(throws([&] { without_changing(state, spoil); }, {"halfway"}));
  EXPECT_TRUE(close(state["x"], {1}));
}

}  // namespace
}  // namespace pullback::test
