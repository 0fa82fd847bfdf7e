#include <pullback/autodiff/grad.h>
#include <pullback/nn/losses.h>
#include <pullback/tests/nn/plain_mlp.h>

namespace pullback::test {
namespace {

TEST(Mlp, MatchesAPlainLoop) {
  Generator generator(1, "test", device());
  for (const Activation activation : {Activation::relu, Activation::tanh}) {
    for (const std::vector<int64_t>& hidden : std::vector<std::vector<int64_t>>{{}, {1}, {17, 5, 33}}) {
      const Mlp mlp("net", 3, hidden, 2, activation);
      const Tensors weights = mlp.init(generator, 1, DType::float64);
      const Tensor x = generator.normal({4, 3}, DType::float64), y = mlp(weights, x);
      ASSERT_EQ(y.shape(), (Shape{4, 2}));
      for (int row = 0; row < 4; ++row) {
        const Numbers features =
            plain_features(plain(weights), "net", hidden.size(), values(x[row]), activation);
        const Numbers expected = plain_layer(plain(weights), text("net.", hidden.size()), features);
        EXPECT_TRUE(close(y[row], expected));
        EXPECT_TRUE(close(mlp(weights, x[row]), expected));
      }
      EXPECT_TRUE(all_close(mlp(weights, reshape(x, {2, 2, 3})), reshape(y, {2, 2, 2})));
    }
  }
}

// 1 + 2^-9 rounds to 1 in bfloat16, so each product that rounds has a whole number for its result.
TEST(Mlp, InBfloat16RoundsItsWideLayersAndTheirGradients) {
  constexpr double kAbove = 1 + 0x1p-9;
  for (const auto& [width, dtype, factor] :
       {std::tuple{64, DType::float32, 1.0}, {63, DType::float32, kAbove}, {64, DType::float64, kAbove}}) {
    const Mlp mlp("net", 64, {}, width, Activation::relu, Precision::bfloat16);
    const Tensor x = ones({1, 64}, dtype, device()).requires_grad(),
                 weight = (kAbove * ones({64, width}, dtype, device())).requires_grad();
    const Tensor y = mlp({{"net.0.weight", weight}, {"net.0.bias", zeros({width}, dtype, device())}}, x);
    EXPECT_TRUE(close(max(y), {64 * factor}));
    EXPECT_TRUE(close(max(grad(sum(y), x)), {width * factor}));
    EXPECT_TRUE(close(max(grad(kAbove * sum(y), weight)), {factor}));
  }
}

TEST(Mlp, StartsUniformWithinTheInverseRootOfItsInputs) {
  Generator generator(2, "test", device());
  const Tensors weights = Mlp("net", 100, {400}, 100).init(generator, 0.1);
  for (const auto& [name, bound] : {std::pair{"net.0.weight", 0.1}, {"net.1.weight", 0.005}}) {
    const Tensor unit = weights[name] / bound;
    EXPECT_TRUE(close(max(abs(unit)), {1}, 1e-3));
    EXPECT_TRUE(close(mean(unit), {0}, 0.015));  // Five standard errors
    EXPECT_TRUE(close(variance(unit), {1.0 / 3}, 0.0075));
  }
}

TEST(Mlp, DifferentiatesThroughAdaptedWeights) {
  // For y = w x + b at x = 1 and the loss y^2, a step at rate 1/8 halves y. The loss is then y^2 / 4.
  const Mlp mlp("net", 1, {}, 1);
  const Tensors weights = parameters({{"net.0.weight", reals({2}, {1, 1})}, {"net.0.bias", reals({1})}});
  const auto loss = [&](const Tensors& w) { return sum(square(mlp(w, reals({1})))); };
  const Tensors inner = grad(loss(weights), weights);
  const Tensors adapted =
      weights.map([&](const std::string& name, const Tensor& w) { return w - inner[name] / 8; });
  EXPECT_TRUE(close(grad(loss(adapted), weights)["net.0.weight"], {1.5}));
}

TEST(Mlp, RefusesWeightsAndInputsThatDoNotFit) {
  Generator generator(3, "test", device());
  const Mlp mlp("net", 3, {4}, 2);
  const Tensor x = generator.normal({5, 3});
  EXPECT_TRUE(
      throws([&] { mlp(Mlp("net", 3, {5}, 2).init(generator), x); }, {"net.0.weight", "[3, 4]", "[3, 5]"}));
  EXPECT_TRUE(throws([&] { mlp(Mlp("nett", 3, {4}, 2).init(generator), x); }, {"net.0.weight"}));
  EXPECT_TRUE(throws([&] { mlp(mlp.init(generator), transpose(x)); }, {"[3, 5]", "[3, 4]"}));
  EXPECT_TRUE(throws<InputError>([] { Mlp("net", 3, {0}, 2); }, {"at least 1"}));
  EXPECT_NO_THROW(Mlp("net", 3, std::vector<int64_t>(64, 1), 2));
  EXPECT_TRUE(
      throws<InputError>([] { Mlp("net", 3, std::vector<int64_t>(65, 1), 2); }, {"at most 64 layers"}));
}

TEST(Losses, NeverBroadcast) {
  EXPECT_TRUE(close(mean_squared_error(reals({1, 2, 3}), reals({1, 0, 7})), {20.0 / 3}));
  EXPECT_TRUE(throws(
      [] {
        mean_squared_error(reals({1, 2, 3}, {3, 1}), reals({1, 2, 3}));
      },
      {"[3, 1]", "[3]"}));
  EXPECT_TRUE(throws([] { squared_error(reals({1, 2, 3}), reals({1})); }, {"squared_error", "[3]", "[1]"}));
}

}  // namespace
}  // namespace pullback::test
