#include <cmath>

#include <pullback/engine/generator.h>
#include <pullback/engine/rng.h>
#include <pullback/engine/support/stream_key.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

constexpr int64_t kDraws = 20'000;

/// The first four moments must be within five standard errors of those that `moment` gives.
void expect_moments(const std::vector<double>& draws, const std::function<double(int)>& moment) {
  for (int power = 1; power <= 4; ++power) {
    double total = 0;
    for (const double draw : draws) total += std::pow(draw, power);
    const double error = std::sqrt((moment(2 * power) - std::pow(moment(power), 2)) / kDraws);
    EXPECT_NEAR(total / kDraws, moment(power), 5 * error) << "moment " << power;
  }
}

double uniform_moment(int power) { return 1.0 / (power + 1); }
double normal_moment(int power) {
  return power % 2 == 1 ? 0 : power == 0 ? 1 : (power - 1) * normal_moment(power - 2);
}
double three_sided_moment(int power) { return (1 + std::pow(2, power)) / 3; }

TEST(Generator, DrawsHaveTheirDistributionsMoments) {
  Generator generator(1, "moments", device());
  for (const DType dtype : {DType::float32, DType::float64}) {
    expect_moments(values(generator.uniform({kDraws}, dtype)), uniform_moment);
    expect_moments(values(generator.normal({kDraws}, dtype)), normal_moment);
  }
  expect_moments(values(generator.integers({kDraws}, integers({3}))), three_sided_moment);
}

TEST(Generator, SeedsComponentsAndSuccessiveDrawsAreUncorrelated) {
  Generator generator(1, "a", device());
  const Tensor first = generator.normal({kDraws});
  for (Generator other : {generator, Generator(2, "a", device()), Generator(1, "b", device())}) {
    EXPECT_NEAR(mean(first * other.normal({kDraws})).item(), 0, 5 / std::sqrt(kDraws));
  }
}

TEST(Generator, ReseedingOrRestoringTheStateRepeatsTheStream) {
  Generator generator(9, "noise", device());
  generator.uniform({3});
  generator.reseed(4);
  EXPECT_TRUE(same_bits(generator.normal({5}), Generator(4, "noise", device()).normal({5})));
  const Tensor saved = generator.state(), order = generator.permutation(50);
  EXPECT_FALSE(same_bits(generator.permutation(50), order));
  generator.state().assign(saved);
  EXPECT_TRUE(same_bits(generator.permutation(50), order));
}

TEST(Generator, RefusesImpossibleDraws) {
  Generator generator(1, "", device());
  EXPECT_TRUE(throws([&] { generator.normal({2}, DType::int32); }, {"floats, not int32"}));
  EXPECT_TRUE(throws([&] { generator.uniform({-1}); }, {"negative"}));
  EXPECT_TRUE(throws([&] { generator.permutation(-1); }, {"permutation", "-1"}));
  EXPECT_TRUE(throws([&] { generator.integers({2}, 0); }, {"bound", "at least 1"}));
  EXPECT_TRUE(throws([&] { generator.integers({2}, reals({3})); }, {"bound", "float64[1]"}));
  EXPECT_TRUE(throws([&] { generator.integers({}, integers({3, 4})); }, {"bound", "int64[2]"}));
}

TEST(Rng, DrawsHaveTheirDistributionsMoments) {
  Rng rng(stream_key(1, "moments"));
  const auto draws = [](const std::function<double()>& draw) {
    std::vector<double> all(kDraws);
    for (double& value : all) value = draw();
    return all;
  };
  expect_moments(draws([&] { return (rng.uniform(2, 6) - 2) / 4; }), uniform_moment);
  expect_moments(draws([&] { return (rng.normal(1, 3) - 1) / 3; }), normal_moment);
  expect_moments(draws([&] { return static_cast<double>(rng.integer(3)); }), three_sided_moment);
}

}  // namespace
}  // namespace pullback::test
