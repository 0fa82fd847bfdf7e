#include <pullback/algos/advantages.h>
#include <pullback/autodiff/grad.h>
#include <pullback/autodiff/gradcheck.h>
#include <pullback/engine/compile.h>
#include <pullback/nn/distributions.h>
#include <pullback/nn/full_gaussian.h>
#include <pullback/nn/losses.h>
#include <pullback/nn/steps.h>
#include <pullback/tests/support/expect.h>

#define OF_X(expression) [](const Tensor& x) -> Tensor { return sum(expression); }

namespace pullback::test {
namespace {

struct AwkwardPoint {
  std::string function;
  std::vector<double> at;
  /// The value, and for each order the partial derivatives by every rising list of indices.
  std::vector<std::vector<double>> orders;
};

const std::vector<AwkwardPoint> kAwkwardPoints{
#include <pullback/tests/gradients/awkward_points.inc>
};

Tensor weighted(const Tensor& x) { return reals({1, -2, 5}) * where(x == -HUGE_VAL, 0, x); }
Tensor part(const Tensor& x, int64_t start, int64_t count = 1) { return slice(x, 0, start, start + count); }
Tensor pick(const Tensor& x, const std::vector<int64_t>& indices) { return take(x, integers(indices), 0); }
Tensor square_matrix(const Tensor& x) { return reshape(pick(x, {0, 1, 1, 2}), {2, 2}); }
Gaussian gaussian_at(const Tensor& x, int64_t start) { return {part(x, start), part(x, start + 1)}; }

Tensor first_adam_step(const Tensor& gradient) {
  const Tensor one = reals({1}, {});
  return adam_step(gradient, {zeros_like(gradient), zeros_like(gradient)}, one, one, {.epsilon = 0.001})
      .movement;
}

struct Subject {
  std::function<Tensor(const Tensor&)> function;
  /// Errors are relative to the size of the derivatives, or to this if it is larger. It is 1 where a result
  /// is the small difference of numbers near 1, as 1 - tanh² is.
  double least_scale = 0;
};

const std::map<std::string, Subject> kSubjects{
    {"sigmoid", {OF_X(sigmoid(x))}},
    {"softplus", {OF_X(softplus(x))}},
    {"tanh", {OF_X(tanh(x)), 1}},
    {"square", {OF_X(square(x))}},
    {"log", {OF_X(log(x))}},
    {"sqrt", {OF_X(sqrt(x))}},
    {"log1p", {OF_X(log1p(x))}},
    {"divide", {OF_X(x[0] / x[1])}},
    {"pow", {OF_X(pow(x[0], x[1]))}},
    {"polynomial", {OF_X(reals({5, 4, 3, 2}) * pow(x, reals({0, 1, 2, 3})))}},
    {"clip", {OF_X(exp(clip(x, -1, 1)))}},
    {"tied_surrogate", {OF_X(minimum(3 * exp(x), 3 * clip(exp(x), 0.8, 1.2)))}},
    {"tied_extremes",
     {OF_X(max(stack({x[0] * x[1], x[1] * x[0], reals({-1}, {})}, 0)) * min(square(pick(x, {0, 0}))))}},
    {"logsumexp", {OF_X(logsumexp(x, 0)), 1}},
    {"softmax", {OF_X(weighted(softmax(x, 0))), 1}},
    {"log_softmax", {OF_X(weighted(log_softmax(x, 0))), 1}},
    {"mean", {OF_X(mean(x))}},
    {"variance", {OF_X(variance(x))}},
    {"standardize", {OF_X(weighted(standardize(x)))}},
    {"mean_squared_error", {OF_X(mean_squared_error(x[0], x[1]))}},
    {"scan", {OF_X(weighted(scan(x * reals({1, 1, 0}), x[2], Direction::forward)))}},
    {"clip_norm", {OF_X(weighted(clip_norm({{"x", x}}, 1)["x"]))}},
    {"adam_step", {OF_X(first_adam_step(x))}},
    {"cholesky", {OF_X(weighted(pick(reshape(cholesky(square_matrix(x)), {4}), {0, 2, 3})))}},
    {"solve_triangular", {OF_X(solve_triangular(square_matrix(x), reals({1, 1})))}},
    {"Gaussian::log_prob", {OF_X(gaussian_at(x, 0).log_prob(part(x, 2)))}},
    {"Gaussian::entropy", {OF_X(Gaussian(x, x).entropy())}},
    {"Gaussian::squash", {OF_X(gaussian_at(x, 0).squash(part(x, 2)).log_prob)}},
    {"Gaussian::kl", {OF_X(kl_divergence(gaussian_at(x, 0), gaussian_at(x, 2)))}},
    {"FullGaussian::log_prob", {OF_X(FullGaussian(x).log_prob(reals({1, 2}, {1, 2})))}},
    {"FullGaussian::kl", {OF_X(kl_divergence(FullGaussian(x), FullGaussian(reals({1, 2, 0, 0, 0.5})))), 1}},
    {"Categorical::log_prob", {OF_X(Categorical(x).log_prob(integers({2})[0])), 1}},
    {"Categorical::entropy", {OF_X(Categorical(x).entropy()), 1}},
    {"Categorical::kl", {OF_X(kl_divergence(Categorical(part(x, 0, 3)), Categorical(part(x, 3, 3)))), 1}},
};

/// In the order of `AwkwardPoint::orders`.
std::vector<Tensor> partials_to_third_order(const Tensor& y, const Tensor& x) {
  std::vector<std::pair<Tensor, int64_t>> latest{{y, 0}};  // With the last index that each was taken by
  std::vector<Tensor> orders{y};
  while (orders.size() <= 3) {
    std::vector<Tensor> all;
    for (const auto& [partial, last] : std::exchange(latest, {})) {
      const Tensor gradient = grad(partial, x, {.allow_unused = true});
      for (int64_t i = last; i < x.count(); ++i) all.push_back(latest.emplace_back(gradient[i], i).first);
    }
    orders.push_back(stack(all, 0));
  }
  return orders;
}

testing::AssertionResult matches_recording(const std::vector<Tensor>& orders, const AwkwardPoint& point) {
  const auto largest = [&](size_t order) {
    return std::abs(std::ranges::max(point.orders[order], {}, [](double x) { return std::abs(x); }));
  };
  for (size_t order = 0; order < orders.size(); ++order) {
    const double scale = std::max(
        {largest(order), largest(std::min<size_t>(order, 1)), kSubjects.at(point.function).least_scale});
    const std::vector<double> found = values(orders[order]);
    for (size_t i = 0; i < found.size(); ++i) {
      if (std::abs(found[i] - point.orders[order].at(i)) <= 1e-12 * scale) continue;
      return testing::AssertionFailure()
             << point.function << " at " << reals(point.at) << ": partial " << i << " of order " << order
             << " is " << found[i] << ", not " << point.orders[order][i];
    }
  }
  return testing::AssertionSuccess();
}

TEST(AwkwardPoints, MatchHighPrecisionToThirdOrder) {
  for (const auto& [name, subject] : kSubjects) {
    const auto series = [&f = subject.function](const Tensor& x) { return partials_to_third_order(f(x), x); };
    auto compiled = compile(series);
    int points = 0;
    for (const AwkwardPoint& point : kAwkwardPoints) {
      if (point.function != name) continue;
      ++points;
      EXPECT_TRUE(matches_recording(compiled(reals(point.at)), point)) << " (compiled)";
      if (!on_host()) continue;  // There a launch for each op takes long to emulate.
      EXPECT_TRUE(matches_recording(series(reals(point.at).requires_grad()), point));
    }
    EXPECT_GT(points, 0) << name;
  }
}

TEST(AwkwardPoints, WithNoDerivativeAndNoRuleGiveANaNThatIsTracedToItsOp) {
  const auto op_behind = [](const std::function<Tensor(const Tensor&)>& f, const std::vector<double>& at) {
    const Gradcheck result = gradcheck(f, reals(at), {.order = 3});
    return result.passed() || std::isfinite(result.failure->found) ? text(result) : result.failure->op;
  };
  EXPECT_EQ(op_behind(OF_X(sqrt(sum(square(x)))), {0, 0}), "sqrt");
  EXPECT_EQ(op_behind(OF_X(pow(x, 2.5)), {0}), "pow");
  EXPECT_EQ(op_behind(OF_X(weighted(standardize(x))), {2, 2, 2}), "sqrt");
  EXPECT_EQ(op_behind(OF_X(x * log(x)), {0}), "log");
  EXPECT_EQ(op_behind(OF_X(cholesky(square_matrix(x))), {1, 1, 1}), "cholesky");
}

}  // namespace
}  // namespace pullback::test

#undef OF_X
