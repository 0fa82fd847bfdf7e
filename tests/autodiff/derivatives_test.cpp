#include <pullback/autodiff/derivatives.h>
#include <pullback/engine/compile.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

/// (a²b, a + b³)
Tensor curve(const Tensor& x) { return stack({x[0] * x[0] * x[1], x[0] + pow(x[1], 3)}, 0); }

TEST(Derivatives, MatchTheirFormulas) {
  const Tensor x = reals({2, 3}).requires_grad(), y = curve(x), v = reals({1, -2});
  EXPECT_TRUE(identical(jacobian(y, x), reals({12, 4, 1, 27}, {2, 2})));
  EXPECT_TRUE(close(jvp(y, x, v), {4, -53}));
  EXPECT_TRUE(identical(hessian(sum(y), x), reals({6, 4, 4, 18}, {2, 2})));
  EXPECT_TRUE(close(hvp(sum(y), x, v), {-2, -32}));
}

TEST(Derivatives, TakeNamedInputs) {
  const Tensors xs{{"a", reals({2}, {}).requires_grad()}, {"b", reals({3, 5}).requires_grad()}};
  const Tensors along{{"a", reals({1}, {})}, {"b", reals({0, -1})}};
  const Tensor y = square(xs["a"]) * xs["b"];
  EXPECT_TRUE(close(jvp(y, xs, along), {12, 16}));
  EXPECT_TRUE(identical(jacobian(y, xs)["a"], reals({12, 20})));
  EXPECT_TRUE(identical(jacobian(y, xs)["b"], reals({4, 0, 0, 4}, {2, 2})));
  EXPECT_TRUE(identical(hessian(sum(y), xs), reals({16, 4, 4, 4, 0, 0, 4, 0, 0}, {3, 3})));
  EXPECT_TRUE(close(hvp(sum(y), xs, along)["a"], {12}));
  EXPECT_TRUE(close(hvp(sum(y), xs, along)["b"], {4, 4}));
  EXPECT_TRUE(throws([&] { jvp(y, xs, {{"a", xs["a"]}, {"b", xs["a"]}}); }, {"'b' is float64[2]"}));
}

TEST(Derivatives, HoldADirectionFixedButCanBeDifferentiatedThroughIt) {
  const Tensor x = reals({2}, {}).requires_grad(), y = pow(x, 4);
  EXPECT_TRUE(close(hvp(y, x, x), {96}));            // 12x² x
  EXPECT_TRUE(close(grad(hvp(y, x, x), x), {144}));  // 36x²
  EXPECT_TRUE(close(grad(jvp(y, x, x), x), {128}));  // 16x³
  EXPECT_FALSE(hvp(y, x, x, {.create_graph = false}).tracked());
  const NoGrad constants;
  EXPECT_TRUE(close(hessian(y, x), {48}));
  EXPECT_TRUE(close(jvp(y, x, x), {64}));
}

TEST(Derivatives, AreZeroForALinearFunctionButRefuseAnUnusedInput) {
  const Tensor x = reals({2, 3}).requires_grad(), other = reals({1}).requires_grad();
  EXPECT_TRUE(close(hessian(sum(3 * x), x), {0, 0, 0, 0}));
  EXPECT_TRUE(throws([&] { hessian(sum(x), other); }, {"no path"}));
  EXPECT_TRUE(close(jvp(x, other, other, {.allow_unused = true}), {0, 0}));
}

TEST(Derivatives, Compile) {
  const auto all = [](const Tensor& x, const Tensor& v) {
    const Tensor y = curve(x);
    return std::vector{jvp(y, x, v), hvp(sum(y), x, v), jacobian(y, x), hessian(sum(y), x)};
  };
  auto compiled = compile(all);
  for (const Tensor& x : {reals({2, 3}), reals({-1, 0.5})}) {
    const std::vector<Tensor> fast = compiled(x, 2 * x), plain = all(x.requires_grad(), 2 * x);
    for (size_t i = 0; i < plain.size(); ++i) EXPECT_TRUE(matches_eager(fast[i], plain[i])) << i;
  }
}

}  // namespace
}  // namespace pullback::test
