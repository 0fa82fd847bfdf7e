#include <algorithm>

#include <pullback/autodiff/explain.h>
#include <pullback/autodiff/grad.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

using Cause = Explanation::Cause;

/// The gradient by "x" must be blamed on this cause, in words that hold each of the fragments.
testing::AssertionResult blames(const std::function<Tensor(const Tensor&)>& f, const Tensor& x, Cause cause,
                                std::initializer_list<std::string_view> fragments = {}) {
  const Explanation result = explain([&](const Tensors& w) { return sum(f(w["x"])); }, {{"x", x}});
  const std::optional<size_t> finding = result.path("loss", "x").finding;
  if (!finding || result.findings[*finding].cause != cause) return testing::AssertionFailure() << result;
  return throws([&] { fail(result.findings[*finding].message); }, fragments);
}

TEST(Explain, GivesEachTermsPathOrderAndNormForEachParameter) {
  const auto loss = [](const Tensors& w) {
    const Tensor &a = w["a"], adapted = a - 0.25 * grad(sum(a * a * w["rate"]), a);
    return Tensors{{"plain", sum(a * reals({3, 4}))},
                   {"meta", sum(square(adapted))},
                   {"curved", sum(grad(sum(grad(sum(pow(a, 4)), a)), a))}};
  };
  const Explanation result = explain(loss, {{"a", reals({3, 4})}, {"rate", reals({1}, {})}});
  EXPECT_EQ(result.terms.at("plain"), 25);
  const auto expect = [&](const char* term, const char* parameter, int order, double norm) {
    EXPECT_EQ(result.path(term, parameter).order, order) << term << parameter;
    EXPECT_NEAR(result.path(term, parameter).norm, norm, 1e-12) << term << parameter;
  };
  expect("plain", "a", 1, 5);
  expect("plain", "rate", 0, 0);
  expect("meta", "a", 2, 2.5);
  expect("meta", "rate", 2, 12.5);
  expect("curved", "a", 3, 120);
  EXPECT_TRUE(throws([&] { result.path("a", "plain"); }, {"no term 'a' with a parameter 'plain'"}));
  EXPECT_TRUE(result.findings.empty()) << result;
  EXPECT_EQ(text(result),
            "gradient norm   curved = 300   meta = 6.25     plain = 25\n"
            "a               120, order 3   2.5, order 2    5\n"
            "rate            no path        12.5, order 2   no path\n");
}

TEST(Explain, NamesWhatCutsAPath) {
  const Tensor x = reals({1, 2});
  EXPECT_TRUE(blames([](auto t) { return exp(stop_gradient(t)); }, x, Cause::stop_gradient,
                     {"float64[2], after 'x'"}));
  EXPECT_TRUE(blames([](auto t) { return static_cast<void>(NoGrad()), exp(t); }, x, Cause::no_grad, {"exp"}));
  EXPECT_TRUE(blames([](auto t) { return cast(argmax(t, 0), t.dtype()); }, x, Cause::discrete));
  EXPECT_TRUE(blames([](auto t) { return reals(values(t)); }, x, Cause::unused));
}

TEST(Explain, FlagsADetachedGradientOrANewLeafEvenBesideAPath) {
  const auto first_order = [](auto t) { return square(t - 0.25 * grad(t * t, t, {.create_graph = false})); };
  EXPECT_TRUE(blames(first_order, reals({1}), Cause::detached_gradient));
  EXPECT_TRUE(blames([](auto t) { return t * exp(t).requires_grad(); }, reals({1}), Cause::new_leaf));
}

TEST(Explain, FindsWhereAGradientBecomesZero) {
  const Tensor x = reals({1, 2}, {2, 1});
  EXPECT_TRUE(blames([](auto t) { return exp(tanh(50 * t)); }, x, Cause::saturated_tanh, {"2 of its 2"}));
  EXPECT_TRUE(blames([](auto t) { return exp(relu(-t)); }, x, Cause::dead_relu, {"1 of the 1 units"}));
  EXPECT_TRUE(
      blames([](auto t) { return relu(t - 1.5)[0]; }, x, Cause::dead_relu, {"0 wherever a gradient"}));
  EXPECT_TRUE(blames([&](auto t) { return matmul(2 * relu(-x), t, {.a = true}); }, x, Cause::dead_relu));
  EXPECT_TRUE(blames([](auto t) { return minimum(3 * exp(t), 3 * clip(exp(t), 0.8, 1.2)); }, x,
                     Cause::clipped, {"fully clipped"}));
  EXPECT_TRUE(blames([](auto t) { return where(t > 100, t, 0); }, x, Cause::masked, {"condition of where"}));
  EXPECT_TRUE(blames([](auto t) { return softmax(t, 1); }, x, Cause::one_class_softmax));
  EXPECT_TRUE(blames([](auto t) { return log_softmax(t, 1); }, x, Cause::one_class_softmax));
  EXPECT_TRUE(blames([](auto t) { return 0 * exp(t); }, x, Cause::zero_factor, {"a constant"}));
  EXPECT_TRUE(blames([](auto t) { return exp(t - t); }, x, Cause::cancelled, {"at 'x'"}));
  EXPECT_TRUE(blames([](auto t) { return softmax(t, 0); }, reals({1, 1}), Cause::cancelled));
  EXPECT_TRUE(blames([](auto t) { return floor(t); }, x, Cause::flat, {"floor"}));
}

TEST(Explain, TracesAnInfinityOrANaN) {
  const Tensor p = reals({1, 0});
  EXPECT_TRUE(blames([](auto t) { return t * log(t); }, p, Cause::not_finite, {"derivative of log"}));
  EXPECT_TRUE(blames([](auto t) { return sqrt(t); }, p, Cause::not_finite, {"derivative of sqrt", "at [1]"}));
  const Explanation result = explain([&](const Tensors& w) { return sum(w["x"] + p * log(p)); }, {{"x", p}});
  EXPECT_TRUE(throws([&] { fail(result); }, {"The value is not finite", "multiply(0, -inf)", "log(0)"}));
}

TEST(Explain, WarnsOfAMostlyDeadOrSaturatedLayerThatStillPassesSomething) {
  const Tensor rows = reshape(arange(32, DType::float64, device()), {32, 1}) / 32 + 1;
  const auto causes = [&](const std::vector<double>& weights) {
    const auto loss = [&](const Tensors& w) { return sum(relu(rows * w["w"]) + tanh(rows * w["w"])); };
    std::vector<Cause> all;
    for (const auto& finding : explain(loss, {{"w", reals(weights, {1, 4})}}).findings)
      all.push_back(finding.cause);
    std::ranges::sort(all);
    return all;
  };
  EXPECT_EQ(causes({1, 9, -1, -9}), std::vector<Cause>{});
  EXPECT_EQ(causes({1, -9, -9, -9}), (std::vector{Cause::dead_relu, Cause::saturated_tanh}));
}

TEST(Explain, NamesACopyAndTheParameterThatWasUsedInItsPlace) {
  const Variables original = parameters({{"w", reals({2})}}), copy = parameters(original);
  const Explanation result = explain([&](const Tensors&) { return square(original["w"]); }, copy);
  ASSERT_EQ(result.findings.size(), 2) << result;
  EXPECT_EQ(result.findings[0].cause, Cause::unused);
  EXPECT_EQ(result.findings[1].cause, Cause::unlisted_parameter);
  EXPECT_EQ(explain([&](const Tensors&) { return square(original["w"]); }, original).path("loss", "w").norm,
            4);
}

TEST(Explain, CallsEachCauseWhatTheDocsDo) {
  const std::pair<Cause, const char*> names[] = {{Cause::unused, "unused"},
                                                 {Cause::unlisted_parameter, "unlisted_parameter"},
                                                 {Cause::stop_gradient, "stop_gradient"},
                                                 {Cause::no_grad, "no_grad"},
                                                 {Cause::discrete, "discrete"},
                                                 {Cause::detached_gradient, "detached_gradient"},
                                                 {Cause::new_leaf, "new_leaf"},
                                                 {Cause::dead_relu, "dead_relu"},
                                                 {Cause::saturated_tanh, "saturated_tanh"},
                                                 {Cause::clipped, "clipped"},
                                                 {Cause::masked, "masked"},
                                                 {Cause::one_class_softmax, "one_class_softmax"},
                                                 {Cause::zero_factor, "zero_factor"},
                                                 {Cause::cancelled, "cancelled"},
                                                 {Cause::flat, "flat"},
                                                 {Cause::not_finite, "not_finite"}};
  for (const auto& [cause, name] : names) EXPECT_STREQ(name_of(cause), name);
}

TEST(Explain, DrawsTheGraph) {
  const auto loss = [](const Tensors& w) { return stop_gradient(w["a\"b"]); };
  EXPECT_TRUE(throws(
      [&] {
        fail(explain(loss, {{"a\"b", reals({2})}}).dot);
      },
      {"digraph", R"(n0 [label="a\"b\nfloat64[1]")", R"(n1 [label="stop_gradient\nfloat64[1]", color=red)",
       "n0 -> n1 [style=dashed];", "n1 -> term1;"}));
}

TEST(Explain, RefusesATermOfManyElements) {
  EXPECT_TRUE(throws(
      [] {
        explain([](const Tensors& w) { return w; }, {{"w", reals({1, 2})}});
      },
      {"'w'", "sum()"}));
}

}  // namespace
}  // namespace pullback::test
