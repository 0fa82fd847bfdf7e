#include <cmath>
#include <numbers>

#include <pullback/autodiff/grad.h>
#include <pullback/engine/compile.h>
#include <pullback/nn/distributions.h>
#include <pullback/nn/full_gaussian.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

constexpr double kOut = -std::numeric_limits<double>::infinity();
constexpr int64_t kSamples = 40'000;
const double kFiveErrors = 5 / std::sqrt(kSamples);  // For the mean of values with deviation 1

double log_density(double x, double centre, double deviation) {
  const double z = (x - centre) / deviation;
  return std::log(std::exp(-z * z / 2) / (deviation * std::sqrt(2 * std::numbers::pi)));
}

Tensor choices(const std::vector<int64_t>& indices) {
  return tensor(indices, {std::ssize(indices)}, device());
}

TEST(Gaussian, MatchesItsClosedForms) {
  const Tensor centres = reals({1, -2, 0, 3}, {2, 2});
  const double entropy = std::log(2 * std::numbers::pi * std::numbers::e * 0.5 * 3);
  for (const Tensor& log_std : {log(reals({0.5, 3})), log(reals({0.5, 3, 0.5, 3}, {2, 2}))}) {
    const Gaussian gaussian(centres, log_std);
    EXPECT_TRUE(all_close(gaussian.log_prob(reals({2, 0, -1, 3}, {2, 2})),
                          reals({log_density(2, 1, 0.5) + log_density(0, -2, 3),
                                 log_density(-1, 0, 0.5) + log_density(3, 3, 3)})));
    EXPECT_TRUE(all_close(gaussian.entropy(), reals({entropy, entropy})));
    EXPECT_TRUE(identical(gaussian.mode(), centres));
  }
}

TEST(Gaussian, DivergenceMatchesItsClosedForm) {
  const Gaussian p(reals({1, 0}), log(reals({2, 1}))), q(reals({-1, 0}), log(reals({3, 1})));
  EXPECT_TRUE(close(kl_divergence(p, q), {std::log(3.0 / 2) + (4.0 + 4) / (2 * 9) - 0.5}));
  EXPECT_TRUE(close(kl_divergence(p, p), {0}));
}

TEST(Gaussian, SamplesHaveItsMomentsAndAreUncorrelated) {
  Generator generator(1, "test", device());
  const Tensor centres = reals({1, -2}), deviations = reals({0.5, 3});
  const Tensor z =
      (Gaussian(broadcast_to(centres, {kSamples, 2}), log(deviations)).sample(generator) - centres) /
      deviations;
  EXPECT_TRUE(close(mean(z, 0), {0, 0}, kFiveErrors));
  EXPECT_TRUE(close(matmul(transpose(z), z) / kSamples, {1, 0, 0, 1}, std::sqrt(2) * kFiveErrors));
}

TEST(Gaussian, GradientsFlowThroughSamples) {
  const Tensor centre = reals({1}).requires_grad(), log_std = log(reals({2})).requires_grad();
  const Tensor sample = Gaussian(centre, log_std).from_noise(reals({0.25}));
  EXPECT_TRUE(close(sample, {1.5}));
  EXPECT_TRUE(close(grad(sample, centre), {1}));
  EXPECT_TRUE(close(grad(sample, log_std), {0.5}));
}

TEST(Gaussian, SquashingChangesTheVariable) {
  const auto squashed = Gaussian(reals({0.2}), log(reals({2}))).squash(reals({-0.7}));
  EXPECT_TRUE(close(squashed.actions, {std::tanh(-0.7)}));
  EXPECT_TRUE(close(squashed.log_prob, {log_density(-0.7, 0.2, 2) + 2 * std::log(std::cosh(0.7))}));
}

TEST(Gaussian, SquashingStaysExactWhereTanhSaturates) {
  for (const float side : {1.0F, -1.0F}) {
    const Tensor centre = tensor({12 * side}, {1}, device()).requires_grad();
    const Gaussian gaussian(centre, zeros_like(centre));
    const Tensor log_prob = gaussian.squash(gaussian.from_noise(zeros_like(centre))).log_prob;
    EXPECT_TRUE(close(log_prob, {21.694767}, 1e-6));
    EXPECT_TRUE(close(grad(log_prob, centre), {2 * side}, 1e-6));
  }
}

TEST(Gaussian, RefusesShapesThatWouldBroadcast) {
  const Tensor column = reals({1, 2, 3}, {3, 1});
  EXPECT_TRUE(throws([&] { Gaussian(column, reals({0, 0, 0})); }, {"[3, 1]", "[3]"}));
  EXPECT_TRUE(throws([&] { Gaussian(column, reals({0})).log_prob(reals({1, 2, 3})); }, {"[3, 1]", "[3]"}));
}

TEST(Gaussian, ReplaysDrawFreshNoiseAndObeyReseeding) {
  Generator generator(7, "test", device()), twin(7, "test", device());
  const Tensor centre = reals({1, 2, 3});
  auto draw = compile([&](const Tensor& x) { return Gaussian(x, zeros_like(x)).sample(generator); });
  const Tensor first = draw(centre), second = draw(centre);
  EXPECT_NE(values(first), values(second));
  EXPECT_TRUE(all_close(first, centre + twin.normal({3}, DType::float64)));
  EXPECT_TRUE(all_close(second, centre + twin.normal({3}, DType::float64)));
  generator.reseed(7);
  EXPECT_TRUE(identical(draw(centre), first));
}

TEST(Categorical, MatchesItsClosedForms) {
  // The offset would overflow a plain softmax.
  const Categorical p(log(reals({1, 2, 5, 4, 2, 2}, {2, 3})) + 1000), q(reals({0, 0, 0, 0, 0, 0}, {2, 3}));
  const double first = std::log(8) / 8 + std::log(4) / 4 + 5 * std::log(1.6) / 8, second = 1.5 * std::log(2);
  EXPECT_TRUE(all_close(p.log_prob(choices({2, 1})), log(reals({5.0 / 8, 0.25}))));
  EXPECT_TRUE(all_close(p.entropy(), reals({first, second})));
  EXPECT_TRUE(all_close(kl_divergence(p, q), reals({std::log(3) - first, std::log(3) - second})));
  EXPECT_TRUE(identical(p.mode(), choices({2, 0})));
}

TEST(Categorical, SamplesFollowTheProbabilitiesAndAvoidMaskedChoices) {
  Generator generator(2, "test", device());
  const std::vector<double> probabilities{0.1, 0, 0.6, 0.3};
  const Tensor logits = broadcast_to(cast(log(reals(probabilities)), DType::float32), {kSamples, 4});
  std::vector<double> shares(4);
  for (const double choice : values(Categorical(logits).sample(generator)))
    shares.at(static_cast<size_t>(choice)) += 1.0 / kSamples;
  EXPECT_TRUE(close(reals(shares), probabilities, kFiveErrors / 2));
  EXPECT_EQ(shares[1], 0);
}

TEST(Categorical, MaskedEntropyIsRightToSecondOrderAtAnyWeight) {
  const Tensor logits = reals({0, 7, std::log(3)}).requires_grad();
  const Tensor mask = reals({0, kOut, 0});
  for (const Tensor& masked : {logits + mask, where(mask == 0, logits, kOut)}) {
    for (const double weight : {1.0, 1.01, 4.0}) {
      const double slope = 0.2059898041 * weight, bend = 0.0845050979 * weight;
      const Tensor entropy = weight * Categorical(masked).entropy(), gradient = grad(entropy, logits);
      EXPECT_TRUE(close(entropy, {0.5623351446 * weight}, 1e-9));
      EXPECT_TRUE(close(gradient, {slope, 0, -slope}, 1e-9));
      EXPECT_TRUE(close(grad(gradient[0], logits), {-bend, 0, bend}, 1e-9));
      EXPECT_TRUE(close(grad(gradient[1], logits), {0, 0, 0}, 1e-9));
      EXPECT_TRUE(close(grad(gradient[2], logits), {bend, 0, -bend}, 1e-9));
    }
  }
}

TEST(Categorical, MaskedDivergenceAndLogProbHaveFiniteGradients) {
  const Tensor logits = reals({0, kOut, std::log(3)}, {1, 3}).requires_grad();
  const Categorical p(reals({0, kOut, 0}, {1, 3})), q(logits);
  EXPECT_TRUE(close(kl_divergence(p, q), {0.5 * std::log(2) + 0.5 * std::log(2.0 / 3)}));
  EXPECT_TRUE(close(grad(kl_divergence(p, q), logits), {-0.25, 0, 0.25}));
  EXPECT_TRUE(close(grad(q.log_prob(choices({0})), logits), {0.75, 0, -0.75}));
  EXPECT_TRUE(close(q.log_prob(choices({1})), {kOut}));
  EXPECT_TRUE(close(kl_divergence(Categorical(reals({0, 0, 0}, {1, 3})), q), {-kOut}));
}

TEST(Categorical, RefusesOneChoiceAndWrongActions) {
  EXPECT_TRUE(throws([] { Categorical(reals({1, 2}, {2, 1})); }, {"fewer than two"}));
  const Categorical categorical(reals({1, 2, 3}, {1, 3}));
  EXPECT_TRUE(throws([&] { categorical.log_prob(choices({3})); }, {"out of range"}));
  EXPECT_TRUE(throws([&] { categorical.log_prob(choices({-1})); }, {"out of range"}));
  EXPECT_TRUE(throws([&] { categorical.log_prob(choices({0, 1})); }, {"[1, 3]", "[2]"}));
  EXPECT_TRUE(throws([&] { categorical.log_prob(reals({1})); }, {"integer"}));
}

TEST(Distributions, OfTwoKindsHaveNoDivergence) {
  const Tensor row = reals({0, 0}, {1, 2});
  const Distribution &continuous = Gaussian(row, reals({0, 0})), &discrete = Categorical(row);
  EXPECT_TRUE(throws([&] { kl_divergence(continuous, discrete); }, {"both Gaussian or both Categorical"}));
}

TEST(FullGaussian, MatchesItsClosedForms) {
  // The covariance's factor is [2, 0; 1, 3], its determinant 36, and its inverse [10, -2; -2, 4] / 36.
  const FullGaussian p = FullGaussian::from_moments(reals({1, -1}), reals({4, 2, 2, 10}, {2, 2})),
                     unit(reals({0, 0, 0, 0, 0}));
  EXPECT_TRUE(close(p.weights(), {1, -1, std::log(2), std::log(3), 1}));
  EXPECT_TRUE(close(p.covariance(), {4, 2, 2, 10}));
  const double peak = -std::log(2 * std::numbers::pi * 6);
  EXPECT_TRUE(close(p.log_prob(reals({1, -1, 2, 1}, {2, 2})), {peak, peak - 0.5 * (10 - 8 + 16) / 36}));
  EXPECT_TRUE(close(pullback::kl_divergence(p, unit), {0.5 * (14 + 2 - 2 - std::log(36))}));
  EXPECT_TRUE(close(kl_divergence(unit, p), {0.5 * (14.0 / 36 + 18.0 / 36 - 2 + std::log(36))}));
}

TEST(FullGaussian, RefusesWrongShapes) {
  const Tensor pair = reals({1, 2}), column = reals({1, 2}, {2, 1}), identity = reals({1, 0, 0, 1}, {2, 2});
  EXPECT_TRUE(throws([] { FullGaussian(reals({1, 2, 3})); }, {"d (d + 3) / 2", "float64[3]"}));
  EXPECT_TRUE(
      throws<InputError>([&] { FullGaussian::from_moments(pair, pair); }, {"covariance is float64[2]"}));
  EXPECT_TRUE(
      throws<InputError>([&] { FullGaussian::from_moments(column, identity); }, {"mean is float64[2, 1]"}));
  const FullGaussian p = FullGaussian::from_moments(pair, identity);
  for (const Tensor& points : {pair, column})
    EXPECT_TRUE(throws([&] { p.log_prob(points); }, {"needs rows of 2", text(points.shape())}));
}

TEST(FullGaussian, DrawsHaveItsMomentsAndKnowTheirDensity) {
  const FullGaussian p(tensor({1.0, -2.0, 0.5, -0.5, -0.4, -0.9, 0.3, -0.6, 0.2}));
  Rng rng(1);
  std::vector<double> coordinates, log_probs;
  for (int64_t i = 0; i < kSamples; ++i) {
    const auto [point, log_prob] = p.sample(rng);
    coordinates.insert(coordinates.end(), point.begin(), point.end());
    log_probs.push_back(log_prob);
  }
  const Tensor points = tensor(coordinates, {kSamples, 3}), gaps = points - p.mean();
  EXPECT_TRUE(close(p.log_prob(points), log_probs));
  EXPECT_TRUE(close(mean(gaps, 0), {0, 0, 0}, kFiveErrors));
  EXPECT_TRUE(all_close(matmul(gaps, gaps, {.a = true}) / kSamples, p.covariance(), kFiveErrors));
}

}  // namespace
}  // namespace pullback::test
