#include <pullback/autodiff/grad.h>
#include <pullback/engine/compile.h>
#include <pullback/tests/autodiff/planted.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

Tensor sum_rows(const Tensor& shares) { return sum(shares, 0); }

TEST(CustomOp, HasEveryOrderOfDerivativeInEitherType) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    const Tensor x = cast(reals({2}), dtype).requires_grad();
    std::vector series{cube()(x)};
    while (series.size() < 5) series.push_back(grad(series.back(), x, {.allow_unused = true}));
    EXPECT_TRUE(identical(concatenate(series, 0), cast(reals({8, 12, 12, 6, 0}), dtype)));
  }
}

TEST(CustomOp, RunsInAPlanThatOutlivesItButNotInAGpusWithoutAKernelForThat) {
  auto step = compile([](const Tensor& rows, const Tensor& factors) {
    const Tensor y = scale_rows(sum_rows)(relu(rows), factors);
    return std::vector{y, grad(sum(y * y), factors)};
  });
  const Tensor rows = reals({1, 2, 3, 4}, {2, 2});
  if (!on_host()) {
    EXPECT_TRUE(throws(
        [&] {
          step(rows, reals({1, 1}));
        },
        {"scale_rows", "only on the host", "cuda_forward"}));
    return;
  }
  for (const double k : {1, -2}) {
    const std::vector<Tensor> results = step(rows, reals({k, 10}));
    EXPECT_TRUE(close(results[0], {k, 20, 3 * k, 40}));
    EXPECT_TRUE(close(results[1], {20 * k, 400}));
  }
}

TEST(CustomOp, IsNotTakenForAnotherOfItsNameInAPlan) {
  if (!on_host()) GTEST_SKIP() << "these ops have no kernel for a GPU";
  const CustomOp namesake(elementwise_op(
      "cube", [](double x) { return -x; }, right_cube_rule));
  auto both = compile([&](const Tensor& x) { return concatenate({cube()(x), namesake(x)}, 0); });
  EXPECT_TRUE(close(both(reals({2})), {8, -2}));
}

TEST(CustomOp, SitsBetweenLayersThatRunInRowBlocks) {
  if (!on_host()) GTEST_SKIP() << "row blocks are for the host";
  const CustomOp op = cube();
  const auto step = [&](const Tensor& x, const Tensor& w) {
    return grad(sum(tanh(matmul(op(tanh(matmul(tanh(matmul(x, w)), w))), w))), w);
  };
  const Tensor x = reshape(sin(arange(600 * 64, DType::float32)), {600, 64}), w = slice(x, 0, 0, 64) / 8;
  EXPECT_TRUE(matches_eager(compile(step)(x, w), step(x, w.requires_grad())));
}

TEST(CustomOp, RefusesWrongInputsAndWrongDefinitions) {
  const Tensor rows = reals({1, 2, 3, 4}, {2, 2}), factors = reals({1, 2}).requires_grad();
  EXPECT_TRUE(throws([&] { cube()(rows, rows); }, {"cube: needs 1 inputs, but got 2"}));
  EXPECT_TRUE(throws([&] { cube()(integers({1})); }, {"cube", "int64[1]"}));
  EXPECT_TRUE(throws([&] { scale_rows(sum_rows)(rows, cast(factors, DType::float32)); },
                     {"scale_rows", "float32[2]"}));
  EXPECT_TRUE(throws([] { CustomOp({.name = "blank", .forward = {}, .vjp = {}}); }, {"'blank'", "a vjp"}));

  OpDefinition pair = elementwise_op("pair", std::sin, right_cube_rule);
  pair.arity = 2;
  EXPECT_TRUE(throws([&] { CustomOp{pair}(rows, factors); }, {"pair", "no shape rule"}));
  EXPECT_TRUE(throws([&] { grad(sum(CustomOp{pair}(factors, factors)), factors); },
                     {"pair", "each of its 2 inputs"}));
}

TEST(CustomOp, ARuleThatForgetsToSumIsNamed) {
  const Tensor factors = reals({1, 2}).requires_grad();
  const Tensor y = scale_rows(std::identity())(reals({1, 2, 3, 4}, {2, 2}), factors);
  EXPECT_TRUE(throws([&] { grad(sum(y), factors); },
                     {"scale_rows: its vjp gives float64[2, 2] for input 1", "sum()"}));
}

TEST(CustomOp, ItsKernelIsToldEachShape) {
  std::vector<Shape> seen;
  const CustomOp op(
      {.name = "shapes",
       .arity = 2,
       .shape =
           [](const std::vector<Shape>&) {
             return Shape{1, 1};
           },
       .forward =
           [&](const auto& arrays) {
             seen = {arrays.input_shape(0), arrays.input_shape(1), arrays.output_shape()};
             arrays.output()[0] = 0;
           },
       .vjp = [](const std::vector<Tensor>& inputs, const Tensor&, const Tensor&) { return inputs; }});
  op(reals({1, 2}, {2, 1}), reals({1, 2, 3}));
  EXPECT_EQ(seen, (std::vector<Shape>{{2, 1}, {3}, {1, 1}}));
}

}  // namespace
}  // namespace pullback::test
