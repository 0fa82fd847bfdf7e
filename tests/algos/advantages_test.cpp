#include <pullback/algos/advantages.h>
#include <pullback/engine/compile.h>
#include <pullback/tests/algos/plain_advantages.h>

namespace pullback::test {
namespace {

Tensor over_time(const Numbers& steps) { return reals(steps, {std::ssize(steps), 1}); }

Endings random_endings(Generator& generator, const Shape& shape) {
  const Tensor draw = generator.uniform(shape);
  return {draw<0.15, draw> 0.85};
}

TEST(Advantages, TellTruncationFromTermination) {
  const auto [advantages, returns] =
      generalized_advantages(over_time({1, 2, 3, 4}), over_time({2, 4, 6, 2}), over_time({4, 8, 2, NAN}),
                             {over_time({0, 0, 0, 1}) == 1, over_time({0, 1, 0, 0}) == 1}, 0.5, 0.5);
  EXPECT_TRUE(close(advantages, {1.5, 2, -1.5, 2}));
  EXPECT_TRUE(close(returns, {3.5, 6, 4.5, 4}));
}

TEST(Advantages, MatchTheDefinitionOnRandomRollouts) {
  Generator generator(1, "test", device());
  for (const Shape& shape : {Shape{1, 1}, Shape{1, 4}, Shape{40, 1}, Shape{23, 19}}) {
    for (const auto& [gamma, lambda] : {std::pair{0.9, 0.8}, {1.0, 1.0}, {0.99, 0.0}}) {
      const auto draw = [&] { return generator.normal(shape, DType::float64); };
      const Tensor rewards = draw(), now = draw().requires_grad(), next = draw();
      const Endings endings = random_endings(generator, shape);
      const PlainRollout rollout{
          static_cast<size_t>(shape[1]), values(rewards),          values(now), values(next),
          values(endings.terminated),    values(endings.truncated)};
      const Advantages found = generalized_advantages(rewards, now, next, endings, gamma, lambda);
      EXPECT_TRUE(close(found.advantages, rollout.advantages(gamma, lambda)));
      EXPECT_TRUE(close(found.returns - now, rollout.advantages(gamma, lambda)));
      EXPECT_FALSE(found.returns.tracked());
    }
  }
}

TEST(Advantages, RefuseOneFlagForAWholeRollout) {
  const Tensor x = over_time({1, 2}), flag = tensor(true, device());
  EXPECT_TRUE(throws([&] { generalized_advantages(x, x, x, {flag, x == 0}, 1, 1); }, {"same shape"}));
  EXPECT_TRUE(throws([&] { generalized_advantages(x, x, x, {x == 0, flag}, 1, 1); }, {"same shape"}));
}

TEST(Standardize, UsesThePopulationDeviationAndSurvivesOneElement) {
  const double unit = 1 / std::sqrt(2);
  EXPECT_TRUE(close(standardize(reals({1, 2, 3, 4, 5})), {-2 * unit, -unit, 0, unit, 2 * unit}, 1e-7));
  EXPECT_TRUE(close(standardize(reals({5})), {0}));
}

TEST(RewardScaler, DividesByTheDeviationOfReturnsThatSpanRollouts) {
  constexpr double kGamma = 0.9;
  constexpr int64_t kEnvironments = 3;
  Generator generator(2, "test", device());
  RewardScaler scaler(kEnvironments, kGamma, device());
  auto scale = compile([&](const Tensor& rewards, const Tensor& terminated, const Tensor& truncated) {
    return scaler.scale(rewards, {terminated, truncated});
  });
  Numbers running(kEnvironments), returns;
  for (const int64_t steps : {7, 1, 7, 7}) {
    const Tensor rewards = 5 + 20 * generator.normal({steps, kEnvironments});
    const Endings endings = random_endings(generator, rewards.shape());
    const Numbers ends = values(endings.terminated | endings.truncated);
    Numbers expected = values(rewards);
    for (size_t row = 0; row < expected.size(); ++row) {
      double& sum = running[row % kEnvironments];
      returns.push_back(sum = kGamma * sum + expected[row]);
      if (ends[row] != 0) sum = 0;
    }
    for (double& reward : expected) reward /= std::sqrt(plain_variance(returns));
    EXPECT_TRUE(close(scale(rewards, endings.terminated, endings.truncated), expected, 1e-5));
  }
}

TEST(RewardScaler, KeepsRewardsApartWhenTheyHardlyVary) {
  const Tensor rewards = tensor({-99.0F, -101.0F}, {2, 1}, device()), yes = rewards < 0;
  EXPECT_TRUE(close(RewardScaler(1, 0.9, device()).scale(rewards, {yes, !yes}), {-9.9, -10.1}, 1e-6));
}

}  // namespace
}  // namespace pullback::test
