#include <cmath>

#include <pullback/engine/generator.h>
#include <pullback/nn/trust_region.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

using Trial = TrustRegionStep::Trial;

using Outcome = TrustRegionStep::Outcome;

Curvature times(const Tensor& matrix) {
  return [=](const Tensor& vector) { return matmul(matrix, vector); };
}

TEST(ConjugateGradient, SolvesADampedSystemInAsManyIterationsAsItHasRows) {
  Generator generator(1, "systems", device());
  for (int64_t n = 1; n <= 5; ++n) {
    const Tensor root = generator.normal({n, n}, DType::float64), b = generator.normal({n}, DType::float64);
    const Tensor a = matmul(root, root, {.b = true});
    const auto [x, iterations] =
        conjugate_gradient(times(a), b, {.damping = 0.5, .cg_iterations = 50, .cg_tolerance = 1e-18});
    EXPECT_TRUE(all_close(matmul(a, x) + 0.5 * x, b, 1e-9));
    EXPECT_EQ(iterations, n);
  }
}

TEST(ConjugateGradient, StopsAtAnExactAnswerAndWhereTheCurvatureIsNotPositive) {
  const TrustRegionOptions plain{.damping = 0, .cg_tolerance = 0};
  const Curvature twice = times(reals({2, 0, 0, 2}, {2, 2})), saddle = times(reals({2, 0, 0, -1}, {2, 2}));
  EXPECT_TRUE(close(conjugate_gradient(twice, reals({1, 3}), plain).solution, {0.5, 1.5}));
  EXPECT_TRUE(close(conjugate_gradient(twice, reals({0, 0}), plain).solution, {0, 0}));
  EXPECT_TRUE(close(conjugate_gradient(saddle, reals({1, 1}), plain).solution, {2, 2}));
}

/// The gradient is (3, 4) and the curvature diag(1, 4), so the natural gradient is (3, 1), of squared
/// length 13.
TrustRegionStep step_with(const std::function<Trial(const Tensor&)>& attempt, TrustRegionOptions options = {},
                          DType dtype = DType::float64) {
  options.max_kl = 26;
  options.damping = 0;
  return trust_region_step(0, cast(reals({3, 4}), dtype), times(cast(reals({1, 0, 0, 4}, {2, 2}), dtype)),
                           attempt, options);
}

TEST(TrustRegion, StepsAlongTheNaturalGradientToTheEdge) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    const TrustRegionStep result = step_with([](const Tensor&) { return Trial{1, 26}; }, {}, dtype);
    EXPECT_TRUE(result.accepted());
    EXPECT_TRUE(all_close(result.step, cast(reals({6, 2}), dtype), 1e-6));
  }
}

TEST(TrustRegion, BacktracksUntilBothTestsPass) {
  const std::vector<Trial> script{{1, 40}, {-1, 1}, {NAN, 1}, {INFINITY, 1}, {1, NAN}, {0, 39}};
  size_t next = 0;
  const auto attempt = [&](const Tensor&) { return script.at(next++); };
  const TrustRegionStep result = step_with(attempt, {.shrink = 0.8, .kl_slack = 1.5});
  EXPECT_EQ(result.trials.size(), script.size());
  EXPECT_TRUE(close(result.step, {6 * std::pow(0.8, 5), 2 * std::pow(0.8, 5)}));

  for (const size_t first : {0, 1}) {
    next = first;
    EXPECT_EQ(step_with(attempt, {.reference = true}).trials.size(), 1U) << "either test is enough";
  }
}

TEST(TrustRegion, StaysPutAndSaysWhy) {
  const auto stays = [](double objective, const std::vector<double>& gradient, double curvature,
                        Outcome why) {
    const auto worse = [](const Tensor&) { return Trial{-1, 0}; };
    const auto scaled = [=](const Tensor& vector) { return curvature * vector; };
    const TrustRegionStep result = trust_region_step(objective, reals(gradient), scaled, worse, {});
    return result.outcome == why && close(result.step, {0, 0});
  };
  EXPECT_TRUE(stays(0, {1, 2}, 1, Outcome::rejected));
  EXPECT_TRUE(stays(0, {0, 0}, 1, Outcome::flat));
  EXPECT_TRUE(stays(NAN, {1, 2}, 1, Outcome::non_finite));
  EXPECT_TRUE(stays(0, {1, INFINITY}, 1, Outcome::non_finite));
  EXPECT_TRUE(stays(0, {1, 2}, NAN, Outcome::non_finite));
  EXPECT_TRUE(stays(0, {1, 2}, -1, Outcome::non_finite));
}

TEST(TrustRegion, RefusesWrongShapesAndOptions) {
  const Curvature column = [](const Tensor& vector) { return expand_dims(vector, 1); };
  EXPECT_TRUE(throws([&] { conjugate_gradient(column, reals({1, 2}), {}); }, {"curvature", "[2, 1]"}));
  EXPECT_TRUE(throws([&] { conjugate_gradient(column, reals({1}, {1, 1}), {}); }, {"flat vector"}));
  EXPECT_TRUE(throws<InputError>([] { step_with({}, {.shrink = 1}); }, {"shrink"}));
}

}  // namespace
}  // namespace pullback::test
