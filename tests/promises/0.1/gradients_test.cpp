#include "near.h"

namespace {

/// x^3, with a rule that takes its slope to be `factor` x^2.
pb::CustomOp cube_op(double factor) {
  return pb::CustomOp({
      .name = "cube",
      .arity = 1,
      .shape = [](const std::vector<pb::Shape>& inputs) { return inputs[0]; },
      .forward =
          [](const auto& arrays) {
            const auto x = arrays.input(0);
            for (size_t i = 0; i < x.size(); ++i) arrays.output()[i] = x[i] * x[i] * x[i];
          },
      .cuda_forward = {},
      .vjp = [factor](
                 const std::vector<pb::Tensor>& inputs, const pb::Tensor&,
                 const pb::Tensor& cotangent) { return std::vector{cotangent * factor * square(inputs[0])}; },
  });
}

struct Pair {
  pb::Tensor x, y;

  auto members() { return std::tie(x, y); }
};

}  // namespace

TEST(Gradients, ComeInEveryForm) {
  const pb::Tensor x = pb::tensor({1.0, 2.0}).requires_grad("x"), direction = pb::tensor({1.0, -1.0});
  const pb::Tensor cubes = x * x * x, y = pb::sum(cubes);
  EXPECT_TRUE(near(pb::grad(pb::sum(pb::grad(y, x)), x), {6, 12}));
  EXPECT_TRUE(near(pb::grad(y, {x, cubes})[1], {1, 1}));
  EXPECT_TRUE(near(pb::grad(y, pb::Tensors{{"x", x}})["x"], {3, 12}));
  EXPECT_TRUE(near(pb::vjp(cubes, x, direction), {3, -12}));
  EXPECT_TRUE(near(pb::jvp(y, x, direction), {-9}));
  EXPECT_TRUE(near(pb::hvp(y, x, direction), {6, -12}));
  EXPECT_TRUE(near(pb::jacobian(cubes, x), {3, 0, 0, 12}));
  EXPECT_TRUE(near(pb::hessian(y, x), {6, 0, 0, 12}));
  EXPECT_TRUE(near(pb::grad(pb::sum(x * pb::stop_gradient(x)), x), {1, 2}));

  const pb::Tensor unused = pb::tensor(1.0).requires_grad();
  EXPECT_THROW(pb::grad(y, unused), pb::Error);
  EXPECT_TRUE(near(pb::grad(y, unused, {.create_graph = false, .allow_unused = true}), {0}));
}

TEST(Gradients, AreCompiledWithVariables) {
  const pb::Variable total(pb::tensor(0.0));
  auto add_slope = pb::compile(
      [&](const Pair& pair, int power) {
        pb::Tensor slope = pb::grad(pb::pow(pair.x, power) * pair.y, pair.x);
        total.assign(total + slope);
        return slope;
      },
      {.name = "add_slope", .skip = {}, .listing = nullptr});
  const pb::Profile profile = pb::profile([&] {
    EXPECT_TRUE(near(add_slope({pb::tensor(2.0), pb::tensor(5.0)}, 3), {60}));
    EXPECT_TRUE(near(add_slope({pb::tensor(1.0), pb::tensor(2.0)}, 3), {6}));
  });
  EXPECT_NEAR(total.item(), 66, 1e-9);
  EXPECT_EQ(profile.plans.at(0).name, "add_slope");
  EXPECT_EQ(profile.plans.at(0).runs, 2);
}

TEST(Gradients, OfAnOwnOpAreChecked) {
  const pb::Tensor x = pb::tensor(2.0).requires_grad();
  const pb::CustomOp right = cube_op(3), wrong = cube_op(2);
  EXPECT_TRUE(near(pb::grad(pb::grad(right(x), x), x), {12}));
  EXPECT_TRUE(
      pb::gradcheck([&](const pb::Tensor& at) { return right(at); }, x,
                    {.order = 3, .tolerance = 1e-6, .hold_constants = true, .compiled = true, .seed = 1})
          .passed());

  const pb::Gradcheck result =
      pb::gradcheck([&](const pb::Tensors& at) { return wrong(at["x"]); }, pb::Tensors{{"x", x}});
  ASSERT_TRUE(result.failure.has_value()) << result;
  EXPECT_EQ(result.failure->order, 1);
  EXPECT_NEAR(result.failure->found, 8, 1e-4);
  EXPECT_NEAR(result.failure->expected, 12, 1e-4);
}

TEST(Gradients, AreExplained) {
  const pb::Explanation explanation =
      pb::explain([](const pb::Tensors& w) { return 3 * w["live"] + pb::stop_gradient(w["cut"]); },
                  {{"live", pb::tensor(2.0)}, {"cut", pb::tensor(1.0)}});
  EXPECT_EQ(explanation.terms.at("loss"), 7);
  EXPECT_NEAR(explanation.path("loss", "live").norm, 3, 1e-9);
  const pb::Explanation::Path& cut = explanation.path("loss", "cut");
  EXPECT_FALSE(cut.exists()) << explanation;
  EXPECT_STREQ(pb::name_of(explanation.findings.at(cut.finding.value()).cause), "stop_gradient");
}
