#include <pullback/autodiff/grad.h>
#include <pullback/autodiff/gradcheck.h>
#include <pullback/engine/compile.h>
#include <pullback/engine/generator.h>
#include <pullback/tests/autodiff/planted.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

testing::AssertionResult passes(const Gradcheck& result, const std::vector<std::string>& kinks = {}) {
  return testing::AssertionResult(result.passed() && result.kinks == kinks) << result;
}

/// The report must name this order and op, and hold each of the fragments.
testing::AssertionResult fails_at(const Gradcheck& result, int order, const std::string& op,
                                  std::initializer_list<std::string_view> fragments = {}) {
  if (result.passed() || result.failure->order != order || result.failure->op != op)
    return testing::AssertionFailure() << result;
  return throws([&] { fail(result); }, fragments);
}

Gradcheck check_cube(const Slope& rule) {
  return gradcheck([&](const Tensor& x) { return cube(rule)(x); }, reals({0, 2, 0}), {.order = 3});
}

TEST(Gradcheck, NamesTheElementBothValuesAndTheOpOfAWrongSign) {
  const Gradcheck result = check_cube([](auto x, auto, auto g) { return -3 * g * x * x; });
  ASSERT_TRUE(fails_at(result, 1, "cube", {"output[1] by x[1] is -12 by the rules, but 12 by differences"}));
  EXPECT_EQ(result.failure->input, "x");
  EXPECT_EQ(result.failure->element, Shape{1});
  EXPECT_NEAR(result.failure->found, -12, 1e-12);
  EXPECT_NEAR(result.failure->expected, 12, 1e-6);
  EXPECT_TRUE(passes(check_cube(right_cube_rule)));
}

TEST(Gradcheck, FindsARuleThatIsZeroOrFarTooLarge) {
  EXPECT_TRUE(fails_at(check_cube([](auto, auto, auto g) { return 0 * g; }), 1, "cube",
                       {"is 0 by the rules, but 12"}));
  EXPECT_TRUE(fails_at(check_cube([](auto x, auto, auto g) { return 3e6 * g * x * x; }), 1, "cube"));
  EXPECT_TRUE(fails_at(
      check_cube([](auto x, auto, auto g) { return g * (3 * x * x + cast(x == 0, x.dtype())); }), 1, "cube"));
}

TEST(Gradcheck, FindsAFactorThatIsSlightlyOffInALossOfAnySize) {
  const CustomOp op = cube([](auto x, auto, auto g) { return 3.0003 * g * x * x; });
  for (const double size : {1e-30, 1.0, 1e30}) {
    const auto loss = [&](const Tensors& w) {
      return size * sum(sin(op(tanh(w["deep"])) + exp(w["shallow"])));
    };
    const Gradcheck result = gradcheck(loss, {{"deep", reals({0.5, -1})}, {"shallow", reals({0.1, 0.2})}});
    ASSERT_TRUE(fails_at(result, 1, "cube", {"cube(float64[2]), at order 1"})) << size;
    EXPECT_EQ(result.failure->input, "deep");
  }
}

TEST(Gradcheck, FindsARuleThatIgnoresItsCotangentEvenAtTheEndOfALoss) {
  const CustomOp op = cube([](auto x, auto, auto) { return 3 * x * x; });
  for (const Tensor& at : {reals({2}, {}), reals({1, 2})}) {
    EXPECT_TRUE(fails_at(gradcheck([&](const Tensor& x) { return sum(op(x)); }, at), 1, "cube",
                         {"does not multiply by the cotangent"}));
  }
}

TEST(Gradcheck, FindsAMissingBroadcastSum) {
  const auto check = [](const std::function<Tensor(const Tensor&)>& gather) {
    return gradcheck([&](const std::vector<Tensor>& x) { return sum(scale_rows(gather)(x[0], x[1])); },
                     {reals({1, 2, 3, 4}, {2, 2}), reals({5, 6})}, {.order = 2});
  };
  EXPECT_TRUE(fails_at(check([](auto shares) { return shares[0]; }), 1, "scale_rows",
                       {"by x1[0] is 1 by the rules, but 4"}));
  EXPECT_TRUE(passes(check([](auto shares) { return sum(shares, 0); })));
}

TEST(Gradcheck, FindsARuleThatIsRightAtFirstOrderAndWrongLater) {
  EXPECT_TRUE(fails_at(check_cube([](auto x, auto, auto g) { return 3 * g * x * stop_gradient(x); }), 2,
                       "cube", {"by x[1] and x[1] is 6 by the rules, but 12", "at order 2"}));
  EXPECT_TRUE(fails_at(check_cube([](auto x, auto, auto g) { return 3 * stop_gradient(g) * x * x; }), 2,
                       "cube", {"cotangent[1]"}));
  EXPECT_TRUE(fails_at(
      check_cube([](auto x, auto, auto g) { return g * (3 * x * x + square(x - stop_gradient(x))); }), 3,
      "cube", {"is 8 by the rules, but 6"}));
}

TEST(Gradcheck, BlamesASecondOrderFaultThatAnInnerGradientBringsForward) {
  const CustomOp op = cube([](auto x, auto, auto g) { return 3 * g * x * stop_gradient(x); });
  const auto adapted = [&](const Tensor& t) { return square(t - 0.1 * grad(op(t), t)); };
  EXPECT_TRUE(fails_at(gradcheck(adapted, reals({1})), 1, "cube", {"at order 2"}));
}

TEST(Gradcheck, TellsAKinkFromAWrongRule) {
  const auto at = [](const std::function<Tensor(const Tensor&)>& f, double x) {
    return gradcheck(f, reals({x, 0.3}), {.order = 3});
  };
  EXPECT_TRUE(passes(at([](const Tensor& x) { return relu(x); }, 0), {"relu"}));
  EXPECT_TRUE(passes(at([](const Tensor& x) { return relu(x - 1); }, 1), {"relu"}));
  EXPECT_TRUE(passes(at([](const Tensor& x) { return exp(clip(x, -2, 2)); }, 2), {"minimum"}));
  EXPECT_TRUE(passes(at([](const Tensor& x) { return sin(min(x)); }, 0.3), {"max"}));
  EXPECT_TRUE(passes(at([](const Tensor& x) { return x * floor(x); }, 1), {"floor"}));
  EXPECT_TRUE(passes(at([](const Tensor& x) { return exp(relu(x)); }, 1e-7)));

  const auto ramp = [](double leak) {
    return CustomOp(elementwise_op(
        "ramp", [](double x) { return std::max(x, 0.1 * x); },
        [=](auto x, auto, auto g) { return where(x > 0, g, leak * g); }));
  };
  EXPECT_TRUE(passes(at([&](const Tensor& x) { return ramp(0.1)(x); }, 0), {"the function"}));
  EXPECT_TRUE(fails_at(at([&](const Tensor& x) { return ramp(0.2)(x); }, -1), 1, "ramp"));
  const CustomOp wrong = cube([](auto x, auto, auto g) { return 2 * g * x * x; });
  EXPECT_TRUE(fails_at(at([&](const Tensor& x) { return sum(wrong(1 + relu(x))); }, 0), 1, "cube"));
}

TEST(Gradcheck, FindsKinksThatShouldCancelButDoNot) {
  const auto softplus_by_hand = [](const Tensor& x) {
    const Tensor ramp = relu(x);
    return ramp + log1p(exp(-abs(x)));
  };
  EXPECT_TRUE(
      fails_at(gradcheck(softplus_by_hand, reals({0})), 1, "relu", {"is 0 by the rules, but 0.5", "smooth"}));
}

TEST(Gradcheck, AdaptsItsStepToHugeTinyAndCoarseValues) {
  const auto at = [](const std::function<Tensor(const Tensor&)>& f, double x) {
    return gradcheck(f, reals({x}), {.order = 3});
  };
  EXPECT_TRUE(passes(at([](const Tensor& x) { return log(x); }, 1e-12)));
  EXPECT_TRUE(passes(at([](const Tensor& x) { return 1 / x; }, 1e-12)));
  EXPECT_TRUE(passes(at([](const Tensor& x) { return sin(x); }, 1e6)));
  EXPECT_TRUE(passes(at([](const Tensor& x) { return sqrt(x); }, 1e40)));
  EXPECT_TRUE(passes(at([](const Tensor& x) { return tanh(1e5 * x); }, 1e-5)));
  EXPECT_TRUE(passes(at([](const Tensor& x) { return tanh(1e12 * x); }, 0)));
  EXPECT_TRUE(passes(at([](const Tensor& x) { return (sin(x) + 1e8) - 1e8; }, 1)));
  EXPECT_TRUE(passes(at([](const Tensor& x) { return pow(x, 5); }, 0)));
  EXPECT_TRUE(passes(at([](const Tensor& x) { return exp(cast(x, DType::float32)); }, 1)));
}

TEST(Gradcheck, HoldsConstantsAndDrawsFixed) {
  Generator generator(1, "noise", device());
  auto noise = compile([&] { return generator.normal({2}, DType::float64); });
  const auto loss = [&](const Tensor& x) {
    const Tensor target = [&] {
      const NoGrad constants;
      return exp(x);
    }();
    return sin(x * noise()) * stop_gradient(x * x) * take(target, generator.permutation(2), 0);
  };
  EXPECT_TRUE(passes(gradcheck(loss, reals({0.5, 1.5}), {.order = 3, .compiled = true})));
  EXPECT_TRUE(
      fails_at(gradcheck(loss, reals({0.5, 1.5}), {.hold_constants = false}), 1, "", {"stop_gradient"}));
}

TEST(Gradcheck, NotesADetachedGradientAndAnInputWithNoPath) {
  const auto first_order = [](const Tensors& w) {
    return square(w["t"] - 0.25 * grad(square(w["t"]), w["t"], {.create_graph = false}));
  };
  const Tensors weights{{"t", reals({1})}, {"unused", reals({1})}};
  const Gradcheck held = gradcheck(first_order, weights);
  EXPECT_TRUE(passes(held));
  EXPECT_TRUE(throws([&] { fail(held); }, {"create_graph = false", "no path to the output from unused."}));
  EXPECT_TRUE(fails_at(gradcheck(first_order, weights, {.hold_constants = false}), 1, "",
                       {"is 1 by the rules, but 0.5", "create_graph"}));
}

TEST(Gradcheck, FindsAPathThatIsCutByAccident) {
  const auto rebuilt = [](const Tensor& x) { return x * reals(values(exp(x))); };
  const auto releafed = [](const Tensor& x) { return x * exp(x).requires_grad(); };
  EXPECT_TRUE(fails_at(gradcheck(rebuilt, reals({1, 2})), 1, "",
                       {"float64[2] changes with the input", "to_vector()"}));
  EXPECT_TRUE(fails_at(gradcheck(releafed, reals({1, 2})), 1, "", {"requires_grad()"}));
}

TEST(Gradcheck, NeverAcceptsNaNAndTracesIt) {
  const auto root = [](const Tensor& x) { return sqrt(x); };
  EXPECT_TRUE(fails_at(gradcheck(root, reals({-1})), 1, "sqrt", {"the output is not finite", "sqrt(-1)"}));
  EXPECT_TRUE(
      fails_at(gradcheck(root, reals({1, 0})), 1, "sqrt", {"by x[1] is not finite", "derivative of sqrt"}));
}

TEST(Gradcheck, LeavesOutMaskedOutputsButNeverAllOfThem) {
  const auto masked = [](const Tensor& x) { return x + log(reals({1, 0})); };
  EXPECT_TRUE(passes(gradcheck(masked, reals({1, 2}))));
  EXPECT_TRUE(fails_at(gradcheck([&](const Tensor& x) { return sum(masked(x)); }, reals({1, 2})), 1, "log",
                       {"the output is not finite", "log(0)"}));
}

TEST(Gradcheck, ChecksAProductInBfloat16WithoutItsRounding) {
  const auto squared = [](const Tensor& t) { return matmul(t, t, {}, Precision::bfloat16); };
  const Tensor x = cast(reals({1.001, 0.703, -0.307, 2.009}, {2, 2}), DType::float32);
  EXPECT_TRUE(passes(gradcheck(squared, x, {.order = 2, .compiled = true})));
  EXPECT_FALSE(all_close(squared(x), matmul(x, x), 1e-4));
}

TEST(Gradcheck, ComparesCompiledFloat32WithEagerFloat64) {
  const Tensor x = cast(reals({0.3, -1.2}), DType::float32);
  const Gradcheck sound =
      gradcheck([](const Tensor& t) { return softmax(t, 0); }, x, {.order = 2, .compiled = true});
  EXPECT_TRUE(passes(sound));
  EXPECT_GT(sound.compiled_error.value(), 0);
  EXPECT_LT(sound.compiled_error.value(), 1e-5);
  const auto forked = [](const Tensor& t) { return sum(t * t) * (is_tracing() ? 1.01 : 1); };
  EXPECT_TRUE(fails_at(gradcheck(forked, x, {.compiled = true}), 1, "",
                       {"by x[1] is -2.424 when compiled in float32"}));
}

TEST(Gradcheck, ExcusesFloat32ForFallingOnTheOtherSideOfAKink) {
  // The float32 nearest to 0.1 is above it, so the slope is 1 in float64, and 0 in float32.
  const Tensor x = cast(reals({0.1}), DType::float32);
  for (const double edge : {1.0, 0.10001}) {
    const auto ramp = [&](const Tensor& t) {
      check_finite(sqrt(edge - t), "the room that is left");
      return relu(t - 0.1);
    };
    const Gradcheck result = gradcheck(ramp, x, {.compiled = true});
    EXPECT_TRUE(throws([&] { fail(result); }, {"Passed", "differs at this very point"})) << edge;
    EXPECT_EQ(result.compiled_error.value_or(0), 0) << edge;
  }
}

TEST(Gradcheck, KeepsInsideADomainThatCheckFiniteGuards) {
  for (const double side : {1, -1}) {
    const auto at = [&](double x, const Slope& rule) {
      const auto guarded = [&](const Tensor& t) {
        check_finite(sqrt(side * t), "the root");
        return cube(rule)(1 + t);
      };
      return gradcheck(guarded, reals({side * x}), {.order = 2});
    };
    EXPECT_TRUE(passes(at(1e-7, right_cube_rule))) << side;
    EXPECT_TRUE(passes(at(0, right_cube_rule), {"check_finite"})) << side;
    EXPECT_TRUE(fails_at(at(0, [](auto x, auto, auto g) { return 2 * g * x * x; }), 1, "cube")) << side;
    EXPECT_TRUE(throws<NonFiniteError>([&] { at(-1, right_cube_rule); }, {"the root"})) << side;
  }
}

TEST(Gradcheck, RefusesWhatItCannotCheck) {
  const auto same = [](const Tensor& x) { return x; };
  EXPECT_TRUE(
      throws<InputError>([&] { gradcheck(same, reals({1}), {.order = 0}); }, {"order must be from 1 to 8"}));
  for (const double tolerance : {0.0, 1.0, std::nan("")}) {
    EXPECT_TRUE(throws<InputError>([&] { gradcheck(same, reals({1}), {.tolerance = tolerance}); },
                                   {"tolerance must be between 0 and 1"}));
  }
  EXPECT_TRUE(throws([&] { gradcheck(same, integers({1})); }, {"no input is a float"}));
  EXPECT_TRUE(throws([&] { gradcheck([](const Tensor& x) { return x > 0; }, reals({1})); }, {"not a float"}));
  const Variable w = Variable::parameter(reals({1}));
  EXPECT_TRUE(throws([&] { gradcheck([&](const Tensor&) { return square(w); }, reals({1})); },
                     {"no input has a path"}));
  int calls = 0;
  EXPECT_TRUE(throws([&] { gradcheck([&](const Tensor& x) { return x * ++calls; }, reals({1})); },
                     {"different outputs"}));
}

/// A ReLU network under a clipped surrogate, an absolute error and a maximum. Two seeds in three put units
/// exactly on their kinks, or just beside them.
Gradcheck check_kinked_loss(uint64_t seed, const std::function<Tensor(const Tensor&)>& last) {
  Generator generator(seed, "kinks", device());
  const auto draw = [&](const Shape& shape) { return generator.normal(shape, DType::float64); };
  Tensor rows = draw({12, 3}), bias = draw({5});
  if (seed % 3 > 0) {
    rows = rows * cast(draw({12, 1}) > -0.5, DType::float64);
    bias = bias * (seed % 3 == 1 ? 0 : std::pow(10.0, -static_cast<double>(3 + seed % 13)));
  }
  const Tensor advantages = draw({12}), old = 0.2 * draw({12});
  const auto loss = [&](const Tensors& w) {
    const Tensor hidden = relu(matmul(rows, w["weight"]) + w["bias"]), out = last(matmul(hidden, w["head"]));
    const Tensor ratio = exp(0.1 * tanh(out) - old);
    return mean(abs(out) + max(hidden, 1) - minimum(ratio * advantages, clip(ratio, 0.8, 1.2) * advantages));
  };
  return gradcheck(loss, {{"weight", draw({3, 5})}, {"bias", bias}, {"head", draw({5})}},
                   {.order = 3, .seed = seed});
}

void expect_no_false_alarms(uint64_t first, uint64_t last) {
  uint64_t with_kinks = 0;
  for (uint64_t seed = first; seed < last; ++seed) {
    const Gradcheck result = check_kinked_loss(seed, std::identity());
    EXPECT_TRUE(result.passed()) << "seed " << seed << ": " << result;
    with_kinks += result.kinks.empty() ? 0 : 1;
  }
  EXPECT_GE(with_kinks, (last - first) / 4);
}

TEST(Gradcheck, RaisesNoFalseAlarmAmongKinks) { expect_no_false_alarms(1000, on_host() ? 1006 : 1001); }

TEST(Gradcheck, StillFindsAWrongRuleAmongThoseKinks) {
  if (!on_host()) GTEST_SKIP() << "the search is the same on every device";
  const CustomOp wrong = cube([](auto x, auto, auto g) { return 3.03 * g * x * x; });
  for (uint64_t seed = 0; seed < 6; ++seed)
    EXPECT_TRUE(fails_at(check_kinked_loss(seed, wrong), 1, "cube")) << seed;
}

TEST(AtLength, GradcheckRaisesNoFalseAlarmInAThousandRuns) {
  if (!on_host()) GTEST_SKIP() << "the search is the same on every device";
  expect_no_false_alarms(0, 1000);
}

}  // namespace
}  // namespace pullback::test
