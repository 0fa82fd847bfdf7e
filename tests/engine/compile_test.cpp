#include <cmath>

#include <pullback/autodiff/grad.h>
#include <pullback/engine/compile.h>
#include <pullback/engine/generator.h>
#include <pullback/engine/profile.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

static_assert(std::movable<Compiled<Tensor(Tensor)>> &&
              !std::is_copy_constructible_v<Compiled<Tensor(Tensor)>>);

TEST(Compile, TracesOnceForEachShapeTypeAndInteger) {
  int traces = 0;
  auto scale = compile([&](const Tensor& x, int factor) { return ++traces, x * factor; });
  EXPECT_TRUE(close(scale(reals({1, 2}), 2), {2, 4}));
  EXPECT_TRUE(close(scale(reals({3, 4}), 2), {6, 8}));
  EXPECT_EQ(traces, 1);
  EXPECT_TRUE(close(scale(reals({3, 4}), 3), {9, 12}));
  EXPECT_EQ(scale(reals({3, 4}, {2, 1}), 2).shape(), (Shape{2, 1}));
  EXPECT_TRUE(same_bits(scale(integers({3, 4}), 2), integers({6, 8})));
  EXPECT_TRUE(close(scale(reals({5, 6}), 2), {10, 12}));
  EXPECT_EQ(traces, 4);
}

TEST(Compile, TheCacheForgetsTheLeastRecentlyUsedPlan) {
  int traces = 0;
  auto f = compile([&](const Tensor& x, int offset) { return ++traces, x + offset; });
  const Tensor x = reals({0});
  constexpr int kRoom = decltype(f)::kMaxPlans;
  for (int i = 0; i < kRoom; ++i) f(x, i);
  for (int i = 0; i < 1000; ++i) f(x, 0);  // These earn more traces.
  f(x, kRoom);
  f(x, 0);
  EXPECT_EQ(traces, kRoom + 1);
  EXPECT_TRUE(close(f(x, 1), {1}));
  EXPECT_EQ(traces, kRoom + 2);
}

TEST(Compile, ASignatureThatNeverRepeatsIsSeldomTracedAndGivesWhatAPlanWould) {
  int traces = 0;
  const Variable weight = Variable::parameter(reals({2}));
  auto f = compile([&](const Tensor& x, int step) {
    traces += is_tracing() ? 1 : 0;
    return std::pair(grad(sum(x * x), x) + step, weight * x);
  });
  for (int step = 0; step < 300; ++step) {
    const auto [slope, scaled] = f(reals({3}), step);
    ASSERT_TRUE(close(slope, {6.0 + step}));
    ASSERT_TRUE(close(grad(sum(slope * weight), weight), {6.0 + step}));
    ASSERT_TRUE(throws([&, result = scaled] { grad(sum(result + weight), weight); }, {"compiled function"}));
  }
  EXPECT_LT(traces, 20);
}

TEST(Compile, FollowsACapturedTensorOrVariableThatIsReplaced) {
  Tensor offset = reals({0}), read = reals({0});
  Variable scale(reals({1}));
  auto f = compile([&](const Tensor& x) { return scale * x + 2 * offset + read.item(); });
  for (int i = 1; i <= 30; ++i) {
    if (i % 3 == 0) offset = reals({1.0 * i});
    if (i % 3 == 1) read = reals({1.0 * i});
    if (i % 3 == 2) scale = Variable(reals({1.0 * i}));
    for (int again = 0; again < 2; ++again)
      ASSERT_TRUE(close(f(reals({10})), {10 * scale.item() + 2 * offset.item() + read.item()})) << i;
  }
}

struct Pair {
  Tensor first, optional;
  auto members() { return std::tie(first, optional); }
};

TEST(Compile, TakesAndReturnsStructures) {
  auto f = compile([](const Pair& pair, const Tensors& named) {
    const Tensor total = pair.optional.defined() ? pair.first + pair.optional : pair.first;
    return std::tuple(Pair{total, {}},
                      named.map([&](const std::string&, const Tensor& x) { return x * total; }));
  });
  const auto [pair, named] = f({reals({2}), {}}, {{"a", reals({5})}});
  EXPECT_TRUE(close(pair.first, {2}));
  EXPECT_FALSE(pair.optional.defined());
  EXPECT_TRUE(close(named["a"], {10}));
  EXPECT_TRUE(close(std::get<1>(f({reals({2}), reals({1})}, {{"a", reals({5})}}))["a"], {15}));
  EXPECT_TRUE(close(std::get<1>(f({reals({2}), {}}, {{"b", reals({7})}}))["b"], {14}));
}

TEST(Compile, ReturnsArgumentsConstantsRepeatsAndEmptyTensors) {
  const Tensor constant = reals({7});
  auto f = compile([&](const Tensor& x) {
    const Tensor doubled = x + x, none = slice(x, 0, 0, 0);
    return std::vector{x, constant, doubled, doubled, exp(none), sum(none)};
  });
  for (const double x : {1.0, 2.0, 3.0}) {
    const std::vector<Tensor> results = f(reals({x}));
    EXPECT_TRUE(close(concatenate({results.begin(), results.end() - 1}, 0), {x, 7, 2 * x, 2 * x}));
    EXPECT_TRUE(close(results.back(), {0}));
  }
}

TEST(Compile, OneTensorMayBeTwoArguments) {
  auto f = compile([](const Tensor& a, const Tensor& b) { return grad(sum(a * b * b), a); });
  const Tensor x = reals({3}), tracked = x.requires_grad();
  EXPECT_TRUE(close(f(x, x), {9}));
  EXPECT_TRUE(close(f(x, reals({2})), {4}));
  EXPECT_TRUE(close(f(tracked, tracked), {9}));
}

TEST(Compile, HeldResultsAndTheirViewsAreNeverOverwritten) {
  auto next = compile([](const Tensor& x) { return x + 1; });
  std::vector<Tensor> held;
  Tensor x = reals({0});
  for (int i = 0; i < 6; ++i) {
    x = next(x);
    held.push_back(i < 3 ? x : reshape(x, {1, 1}));
  }
  for (int i = 0; i < 4; ++i) x = next(x);
  for (int i = 0; i < 6; ++i) EXPECT_EQ(held[i].item(), i + 1);
}

TEST(Compile, RunsInlineOnTrackedTensorsAndInsideATrace) {
  auto cube = compile([](const Tensor& x) { return x * x * x; });
  const Tensor x = reals({2}).requires_grad();
  EXPECT_TRUE(close(grad(grad(cube(x), x), x), {12}));
  auto slope = compile([&](const Tensor& y) { return grad(cube(y), y); });
  EXPECT_TRUE(close(slope(reals({3})), {27}));
  EXPECT_FALSE(slope(reals({3})).tracked());
  const NoGrad no_grad;
  EXPECT_TRUE(close(slope(x), {12}));
}

TEST(Compile, AFunctionMayCallItself) {
  Compiled<Tensor(Tensor, int)> power(
      [&](const Tensor& x, int n) { return n == 1 ? x : x * power(x, n - 1); });
  EXPECT_TRUE(close(power(reals({2}), 3), {8}));
  EXPECT_TRUE(close(power(reals({2}), 1), {2}));
}

TEST(Compile, SeesVariablesChangeAndLeavesSnapshotsAlone) {
  const Variable w = Variable::parameter(reals({1})), rate(reals({0}));
  auto step = compile([&] { w.assign(w - rate * grad(w * w, w)); });
  const Tensor before = w;
  for (const auto& [next_rate, expected] : {std::pair(0.25, 0.5), {0.125, 0.375}, {0.0, 0.375}}) {
    rate.assign(reals({next_rate}));
    step();
    EXPECT_TRUE(close(w, {expected}));
  }
  EXPECT_TRUE(close(before, {1}));
}

TEST(Compile, AssignmentsSwapShiftAndAreSeenByLaterReads) {
  const Variable a(reals({1, 2})), b(reals({3, 4})), turned(reals({1, 2, 3, 4}, {2, 2}));
  auto step = compile([&] {
    const Tensor old = a;
    a.assign(b);
    b.assign(old);
    turned.assign(transpose(turned) + 10);
    return 10 * a + old;
  });
  EXPECT_TRUE(close(step(), {31, 42}));
  EXPECT_TRUE(close(turned, {11, 13, 12, 14}));
  EXPECT_TRUE(close(step(), {13, 24}));
  EXPECT_TRUE(close(b, {3, 4}));
}

TEST(Compile, DrawsFreshNumbersAndObeysReseeding) {
  Generator eager(5, "noise", device()), traced(5, "noise", device());
  auto draw = compile([&] { return traced.normal({5}); });
  const Tensor first = draw();
  EXPECT_TRUE(matches_eager(first, eager.normal({5})));
  EXPECT_TRUE(matches_eager(draw(), eager.normal({5})));
  EXPECT_FALSE(same_bits(draw(), first));
  traced.reseed(5);
  EXPECT_TRUE(same_bits(draw(), first));
}

/// How often the plan that `work` compiles launches each kernel.
std::map<std::string, int64_t> launches_in(const std::function<void()>& work) {
  const auto [plans] = profile(work);
  std::map<std::string, int64_t> launches;
  for (const StepProfile& step : plans.at(0).steps) launches[step.kernel] = step.launches;
  return launches;
}

TEST(Compile, SharesEqualScansAndFactorsButNotOthersOfTheSameMemory) {
  auto f = compile([](const Tensor& x) {
    const auto factor = [&](const Shape& shape) { return cholesky(reshape(x, shape)); };
    return std::vector{scan(x, x, Direction::forward) + scan(x, x, Direction::forward),
                       scan(x, x, Direction::reverse), factor({2, 2}) + factor({2, 2}), factor({4, 1, 1})};
  });
  std::vector<Tensor> results;
  auto launches = launches_in([&] { results = f(reals({1, 1, 1, 4})); });
  EXPECT_EQ(launches["scan 4x1"], 1);
  EXPECT_EQ(launches["cholesky 1 of 2x2"], 1);
  EXPECT_TRUE(close(results[0] / 2, {1, 2, 3, 16}));
  EXPECT_TRUE(close(results[1], {7, 6, 5, 4}));
  EXPECT_TRUE(close(results[2] / 2, {1, 0, 1, std::sqrt(3)}));
  EXPECT_TRUE(close(results[3], {1, 1, 1, 2}));
}

TEST(Compile, SharesADrawOnlyIfItIsTheSameDraw) {
  const auto draws = [](Generator& generator) {
    const Tensor start = generator.state();
    const auto rewound = [&]() -> Generator& { return generator.state().assign(start), generator; };
    return std::vector{generator.uniform({4}),
                       generator.uniform({4}),
                       rewound().uniform({4}),
                       rewound().uniform({5}),
                       rewound().uniform({4}, DType::float64),
                       rewound().permutation(4)};
  };
  Generator eager(5, "noise", device()), traced(5, "noise", device());
  std::vector<Tensor> results;
  auto launches =
      launches_in([&] { results = compile([&] { return draws(traced); }, {.skip = {"kernel_fusion"}})(); });
  EXPECT_EQ(launches["uniform 4"], 3);
  const std::vector<Tensor> expected = draws(eager);
  for (size_t i = 0; i < expected.size(); ++i) EXPECT_TRUE(same_bits(results[i], expected[i])) << i;
}

TEST(Compile, AFailedCheckCommitsNoAssignmentAndNamesTheOp) {
  for (const std::vector<std::string>& skip : {std::vector<std::string>{}, pass_names()}) {
    const Variable calls(integers({0})), total(reals({0}));
    auto step = compile(
        [&](const Tensor& x) {
          calls.assign(calls + 1);
          total.assign(total + sqrt(x));
          check_finite(2 * total, "the total");
        },
        {.skip = skip});
    step(reals({4}));
    EXPECT_TRUE(throws<NonFiniteError>([&] { step(reals({-9})); }, {"the total is not finite", "sqrt(-9)"}));
    EXPECT_TRUE(close(calls, {1}));
    step(reals({9}));
    EXPECT_TRUE(close(total, {5}));
  }
}

TEST(Compile, AFailureIsNamedEvenIfWrittenRowsHaveErasedItsCause) {
  const Variable levels(reals({-1})), places(integers({2}));
  const Tensor first = integers({0});
  const auto exchange = [&](const Variable& rows, const Tensor& fresh) {
    Tensor old = rows.read_rows(first);
    rows.write_rows(first, fresh);
    return old;
  };
  auto check = compile([&](const Tensor& x) { check_finite(log(exchange(levels, x)), "the logarithm"); });
  EXPECT_TRUE(throws<NonFiniteError>([&] { check(reals({1})); }, {"the logarithm is not finite"}));
  EXPECT_TRUE(close(levels, {1}));

  auto look_up = compile([&](const Tensor& x) { return take(x, exchange(places, first), 0); });
  EXPECT_TRUE(throws([&] { look_up(reals({5, 6})); }, {"take", "out of range"}));
  EXPECT_TRUE(close(look_up(reals({5, 6})), {5}));
}

TEST(Compile, RowsWrittenOverANewValueChangeTheVariableOnceForEachCall) {
  const Variable state(reals({1, 2, 3, 4}, {2, 2}));
  compile([&] {
    state.assign(matmul(state, reals({2, 0, 0, 2}, {2, 2})));
    state.write_rows(integers({0}), reals({9, 9}, {1, 2}));
  })();
  EXPECT_TRUE(close(state, {9, 9, 6, 8}));
}

TEST(Compile, AnIndexOutOfRangeIsNamed) {
  auto f = compile([](const Tensor& x, const Tensor& at) { return take(x, at, 0); });
  EXPECT_TRUE(throws([&] { f(reals({5, 6}), integers({2})); }, {"take", "index 2", "[2]"}));
  EXPECT_TRUE(close(f(reals({5, 6}), integers({1})), {6}));
}

TEST(Compile, HostReadsWhileTracingThrowAndLeaveNothingBehind) {
  const Variable v(reals({1}));
  bool peeks = true;
  auto f = compile([&](const Tensor& x) {
    v.assign(x);
    return peeks ? x * x.item() : x;
  });
  EXPECT_TRUE(throws([&] { f(reals({2})); }, {"traced float64[1]", "no value"}));
  EXPECT_EQ(v.item(), 1);
  EXPECT_TRUE(throws(compile([&] { v.item(); }), {"no value"}));
  peeks = false;
  f(reals({2}));
  EXPECT_EQ(v.item(), 2);
}

TEST(Compile, RefusesAPlaceholderThatOutlivedItsTrace) {
  Tensor leaked;
  compile([&](const Tensor& x) { leaked = x + 1; })(reals({1}));
  EXPECT_TRUE(throws([&] { leaked * 2; }, {"after its trace ended"}));
  EXPECT_TRUE(throws(compile([&] { return leaked * 2; }), {"after its trace ended"}));
}

TEST(Compile, RefusesAVariableMadeInside) {
  EXPECT_TRUE(throws(compile([] { const Variable made(reals({1})); }), {"make it outside"}));
}

TEST(Compile, RefusesASnapshotOfAParameterUnlessItWasFrozenOnPurpose) {
  const Variable w = Variable::parameter(reals({2}), "w");
  const Tensor snapshot = w, derived = snapshot * 3, frozen = stop_gradient(snapshot);
  EXPECT_TRUE(throws(compile([&] { return snapshot + 1; }), {"'w'", "read before"}));
  EXPECT_TRUE(throws(compile([&] { return Tensor(derived); }), {"'w'", "read before"}));
  EXPECT_TRUE(throws(compile([&] { w.assign(derived); }), {"'w'", "read before"}));
  EXPECT_TRUE(close(compile([&] { return frozen * w; })(), {4}));
}

TEST(Compile, RefusesASnapshotOfAConstantVariableToo) {
  const Variable target(reals({2}), "target");
  const Tensor snapshot = target, frozen = stop_gradient(snapshot);
  EXPECT_TRUE(throws(compile([&] { return snapshot + 1; }), {"'target'", "read before"}));
  EXPECT_TRUE(close(compile([&] { return frozen + 1; })(), {3}));
}

TEST(Compile, GradRefusesAResultThatLostItsPathToACapturedTensor) {
  const Tensor w = reals({2}).requires_grad();
  const Tensor product = compile([&](const Tensor& input) { return exp(w) * input; })(reals({3}));
  EXPECT_TRUE(throws([&] { grad(product + w, w); }, {"compiled function"}));
  EXPECT_TRUE(close(grad(stop_gradient(product) + w, w), {1}));
}

TEST(Compile, GradRefusesAResultThatLostItsPathToAParameter) {
  const Variable w = Variable::parameter(reals({2}), "w");
  const Tensor x = reals({3});
  auto forward = compile([&](const Tensor& input) { return std::tuple(w * input, 2 * input); });
  const auto gradient_with = [&](const Tensor& term) { return grad(term + square(w), w); };
  const auto [product, doubled] = forward(x);
  EXPECT_TRUE(throws([&, product = product] { gradient_with(exp(product)); }, {"compiled function"}));
  EXPECT_TRUE(throws([&, product = product] { compile(gradient_with)(product); }, {"compiled function"}));
  EXPECT_TRUE(close(gradient_with(doubled), {4}));
  EXPECT_TRUE(close(gradient_with(stop_gradient(product)), {4}));
  EXPECT_TRUE(close(gradient_with(std::get<0>(forward(x.requires_grad()))), {7}));

  const auto constant_product = [&] {
    const NoGrad constants;
    return std::get<0>(forward(x));
  };
  for (int call = 0; call < 3; ++call) EXPECT_TRUE(close(gradient_with(constant_product()), {4}));
}

TEST(Compile, AFunctionTakesItsOwnGradientsInsideACallersNoGradScope) {
  auto inner = compile([](const Tensor& x) { return grad(x * x, x, {.allow_unused = true}); });
  const auto outer = [&](const Tensor& x) {
    const NoGrad constants;
    Tensor slope = inner(x);
    EXPECT_FALSE(slope.tracked());
    return slope;
  };
  EXPECT_TRUE(close(outer(reals({3})), {6}));
  EXPECT_TRUE(close(compile(outer)(reals({3})), {6}));
}

}  // namespace
}  // namespace pullback::test
