#include <cmath>

#include <pullback/autodiff/grad.h>
#include <pullback/engine/compile.h>
#include <pullback/engine/graph/node.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

using Unary = std::function<Tensor(const Tensor&)>;

/// `f` and its derivatives at one point must be `expected`, both eagerly and compiled.
void expect_series(const Unary& f, double at, const std::vector<double>& expected) {
  const auto series = [&](const Tensor& x) {
    std::vector terms{sum(f(x))};
    while (terms.size() < expected.size()) terms.push_back(grad(terms.back(), x, {.allow_unused = true}));
    return stack(terms, 0);
  };
  EXPECT_TRUE(close(series(reals({at}, {}).requires_grad()), expected));
  EXPECT_TRUE(close(compile(series)(reals({at}, {})), expected)) << "compiled";
}

TEST(Grad, APolynomialWithExponentsInATensorIsRightAtZero) {
  const Tensor c = reals({5, 4, 3, 2}), k = reals({0, 1, 2, 3});
  expect_series([&](const Tensor& x) { return c * pow(x, k); }, 0, {5, 4, 6, 12, 0});
  expect_series([&](const Tensor& x) { return c * pow(x, k.requires_grad()); }, 0, {5, 4, 6, 12, 0});
}

TEST(Grad, APowerOfZeroIsFlatInItsExponent) {
  expect_series([](const Tensor& k) { return pow(0, k); }, 2, {0, 0, 0});
}

TEST(Grad, TiedBranchesShareTheGradient) {
  expect_series([](const Tensor& x) { return minimum(3 * exp(x), 3 * clip(exp(x), 0.8, 1.2)); }, 0,
                {3, 3, 3});
  const Tensor x = reals({2, 1, 2}).requires_grad();
  EXPECT_TRUE(close(grad(max(x), x), {0.5, 0, 0.5}));
}

TEST(Grad, KinksFollowTheirRules) {
  expect_series([](const Tensor& x) { return relu(x); }, 0, {0, 0, 0});
  expect_series([](const Tensor& x) { return abs(x); }, 0, {0, 0, 0});
  expect_series([](const Tensor& x) { return maximum(x, 0); }, 0, {0, 0.5, 0});
  expect_series([](const Tensor& x) { return clip(x, -2, 2); }, 2, {2, 0.5, 0});
}

TEST(Grad, ANaNFromTheBranchNotTakenIsTracedToItsOp) {
  const Tensor x = reals({-3, 1}).requires_grad();
  const Tensor y = sum(where(x > 0, exp(log(x)), x * x));
  EXPECT_TRUE(close(y, {10}));
  const Tensor gradient = grad(y, x);
  EXPECT_TRUE(close(gradient, {NAN, 1}));
  EXPECT_TRUE(throws<NonFiniteError>([&] { check_finite(gradient, "the gradient"); }, {"log(-3)", "guard"}));

  const Tensor guarded = grad(sum(where(x > 0, x * log(where(x > 0, x, 1)), x * x)), x);
  EXPECT_TRUE(close(guarded, {-6, 1}));
  EXPECT_TRUE(close(stack({grad(guarded[0], x), grad(guarded[1], x)}, 0), {2, 0, 0, 1}));
  EXPECT_EQ(non_finite_origin(guarded), "");
}

TEST(Grad, ZeroTimesInfinityIsNeverAFiniteNumber) {
  expect_series([](const Tensor& x) { return square(sqrt(x)); }, 0, {0, NAN});
}

TEST(Grad, PassesThroughCastsInEachInputsOwnType) {
  const auto cube = [](const Tensor& y) { return y * y * y; };
  expect_series([&](const Tensor& x) { return cast(cube(cast(x, DType::float32)), DType::float64); }, 2,
                {8, 12, 12, 6});
  const Tensor x = tensor(3.0F, device()).requires_grad();
  EXPECT_TRUE(same_bits(grad(square(cast(x, DType::float64)), x), tensor(6.0F, device())));
}

TEST(Grad, PassesThroughOneRequestedInputToAnother) {
  const Tensor x = reals({3}).requires_grad(), middle = x * x, y = 5 * middle + x;
  EXPECT_TRUE(close(concatenate(grad(y, {middle, x, y, x}), 0), {5, 31, 1, 31}));
}

TEST(Grad, ANewLeafOrAStoppedGradientCutsTheHistory) {
  expect_series([](const Tensor& x) { return x * (x * x).requires_grad(); }, 3, {27, 9, 0});
  expect_series([](const Tensor& x) { return x * stop_gradient(x); }, 3, {9, 3, 0});
}

TEST(Grad, WithoutCreateGraphTheMetaGradientIsFirstOrder) {
  for (const bool create_graph : {true, false}) {
    const Tensor start = reals({1}).requires_grad();
    Tensor t = start;
    for (int step = 0; step < 3; ++step) t = t - 0.25 * grad(t * t, t, {.create_graph = create_graph});
    EXPECT_TRUE(close(grad(t * t, start), {create_graph ? 1.0 / 32 : 0.25}));
  }
}

TEST(Grad, AVectorJacobianProductWeighsTheOutputs) {
  const Tensor x = reals({1, 2}).requires_grad(), weights = reals({10, 100}).requires_grad();
  EXPECT_TRUE(close(vjp(x * x, x, weights), {20, 400}));
  EXPECT_FALSE(vjp(x + 1, {x}, weights, {.create_graph = false})[0].tracked());
  EXPECT_TRUE(throws([&] { vjp(x, {x}, reals({1})); }, {"vjp", "float64[2]", "float64[1]"}));
}

TEST(Grad, UnusedInputsGetZerosOnRequest) {
  const Tensor x = reals({3}).requires_grad(), unused = reals({1, 2}).requires_grad();
  EXPECT_TRUE(close(concatenate(grad(x * x, {unused, x}, {.allow_unused = true}), 0), {0, 0, 6}));
  EXPECT_TRUE(close(grad(reals({1}), unused, {.allow_unused = true}), {0, 0}));
}

TEST(Grad, EmptyTensorsHaveEmptyOrZeroGradients) {
  const Tensor rows = reals({}, {0, 2}).requires_grad(), w = reals({1, 2}).requires_grad();
  const std::vector<Tensor> gradients =
      grad(sum(scan(rows * w, 0.5, Direction::reverse)) + sum(matmul(rows, w)), {rows, w});
  EXPECT_EQ(gradients[0].shape(), rows.shape());
  EXPECT_TRUE(close(gradients[1], {0, 0}));
}

TEST(Grad, AMissingPathNamesTheInputAndTheCause) {
  const Variables w = parameters({{"actor.weight", reals({1})}, {"critic.weight", reals({2})}});
  const Tensor y = square(w["actor.weight"]), x = reals({1}).requires_grad("x");
  const Variable fixed(reals({1}), "fixed");
  EXPECT_TRUE(throws([&] { grad(y, w); }, {"from 'critic.weight'.", "allow_unused"}));
  EXPECT_TRUE(throws([&] { grad(y * stop_gradient(x), x); }, {"'x'", "stop_gradient"}));
  EXPECT_TRUE(throws([&] { grad(y, reals({1, 2})); }, {"input 0 (float64[2])", "requires_grad"}));
  EXPECT_TRUE(throws([&] { grad(y * fixed, fixed); }, {"'fixed'", "Variable::parameter"}));
  EXPECT_TRUE(throws([&] { grad(reals({1}), x); }, {"'x'", "output is a constant"}));
}

TEST(Grad, AVariableThatChangedSinceTheOutputIsAnError) {
  const Variable w = Variable::parameter(reals({3}), "w");
  const Tensor y = w * w;
  EXPECT_TRUE(close(grad(y, w), {6}));
  w.assign(reals({4}));
  EXPECT_TRUE(throws([&] { grad(y, w); }, {"'w'", "assigned since"}));
}

TEST(Grad, RefusesAnOutputOfManyElementsAndAnIntegerInput) {
  const Tensor x = reals({1, 2}).requires_grad();
  EXPECT_TRUE(throws([&] { grad(x, x); }, {"float64[2]", "sum()"}));
  EXPECT_TRUE(throws([&] { grad(sum(x), integers({1})); }, {"int64[1]", "only floats"}));
}

void differentiate_and_free_a_chain(int links) {
  if (!on_host()) GTEST_SKIP() << "the walk is the same on every device";
  std::weak_ptr<const Node> first;
  {
    const Tensor x = reals({1}).requires_grad();
    first = x.handle();
    Tensor y = x;
    for (int i = 0; i < links; ++i) y = y + x;
    EXPECT_TRUE(close(grad(y, x), {links + 1.0}));
  }
  EXPECT_TRUE(first.expired());
}

TEST(Grad, LooksNoFurtherBackThanItsInputsButStillCan) {
  const Tensor start = reals({1}).requires_grad();
  Tensor w = start;
  for (int step = 0; step < 5; ++step) w = w - 0.25 * grad(sum(w * w), w);
  const Tensor late = reals({3}).requires_grad();
  EXPECT_TRUE(close(grad(sum(w * late), late), {1.0 / 32}));
  EXPECT_TRUE(close(grad(sum(w * late), std::vector{late, start})[1], {3.0 / 32}));
}

TEST(Grad, ALongChainIsDifferentiatedAndFreed) { differentiate_and_free_a_chain(50'000); }
TEST(AtLength, AChainOfAMillionOpsIsDifferentiatedAndFreed) { differentiate_and_free_a_chain(1'000'000); }

TEST(Grad, OfOneInputInBracesIsAList) {
  const Tensor x = reals({1, 2, 3}).requires_grad();
  EXPECT_TRUE(close(grad(sum(x * x), {x})[0], {2, 4, 6}));
}

TEST(Grad, TellsAnOpThatChangedNothingFromItsInput) {
  const Tensor x = reals({2}).requires_grad();
  for (const Tensor& same : {slice(x, 0, 0, 1), reshape(x, {1}), transpose(x), concatenate({x}, 0),
                             broadcast_to(x, {1}), sum(x, 0, true), cast(x, DType::float64)}) {
    EXPECT_TRUE(close(grad(same * same + 10 * x, same), {4}));
  }
}

TEST(Grad, OfANaNIsNotClippedToZero) {
  const Tensor x = reals({NAN}).requires_grad();
  EXPECT_TRUE(close(grad(square(clip(x, -1, 1)), x), {NAN}));
}

template <class T>
concept TakesAsAxis = requires(Tensor x, T axis) {
  max(x, axis);
};
static_assert(TakesAsAxis<int> && !TakesAsAxis<double> && !TakesAsAxis<bool>);
static_assert(!std::is_assignable_v<Tensor, Tensor>);

TEST(Grad, AMoveToTheSameDeviceGivesATensorOfItsOwnToo) {
  const Tensor x = reals({3}).requires_grad(), y = x.to(device());
  EXPECT_TRUE(close(grad(x * y, y), {3}));
  EXPECT_TRUE(close(grad(x * y, x), {6}));
}

}  // namespace
}  // namespace pullback::test
