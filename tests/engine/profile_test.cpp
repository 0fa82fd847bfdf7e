#include <pullback/engine/compile.h>
#include <pullback/engine/generator.h>
#include <pullback/engine/profile.h>
#include <pullback/engine/thread_pool.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

const StepProfile& step_named(const PlanProfile& plan, const std::string& kernel) {
  const auto found = std::ranges::find(plan.steps, kernel, &StepProfile::kernel);
  if (found == plan.steps.end()) fail("there is no step '", kernel, "' in\n", Profile{{plan}});
  return *found;
}

TEST(Profile, CountsRunsAndTheWorkOfEachStep) {
  Generator generator(1, "test", device());
  const Tensor x = generator.normal({5, 7}), w = generator.normal({7, 3});
  const auto f = [&](const Tensor& rows) { return exp(matmul(rows, w)) * 2; };
  const Tensor expected = f(x);

  auto layer = compile(f, {.name = "layer", .skip = {"kernel_fusion"}});
  const auto [plans] = profile([&] {
    for (int run = 0; run < 5; ++run) EXPECT_TRUE(matches_eager(layer(x), expected)) << run;
  });
  ASSERT_EQ(plans.size(), 1);
  EXPECT_EQ(plans[0].name, "layer");
  EXPECT_EQ(plans[0].runs, 5);
  const StepProfile &product = step_named(plans[0], "gemm 5x3x7 NN"),
                    &map = step_named(plans[0], "map 15 exp multiply");
  EXPECT_EQ(product.flops, 2 * 5 * 3 * 7);
  EXPECT_EQ(product.bytes, 4 * (5 * 7 + 7 * 3 + 5 * 3));
  EXPECT_EQ(map.flops, 2 * 15);
  EXPECT_EQ(map.bytes, 2 * 15 * 4);
}

// A factor takes n³ / 3 operations, and a solve n² for each column.
TEST(Profile, CountsTheWorkOfFactorsAndSolves) {
  auto solve = compile([](const Tensor& a, const Tensor& b) { return solve_triangular(cholesky(a), b); });
  const Tensor matrices = broadcast_to(reals({4, 0, 0, 0, 4, 0, 0, 0, 4}, {3, 3}), {2, 3, 3});
  const auto [plans] = profile([&] { solve(matrices, ones({2, 3, 5}, DType::float64, device())); });
  const StepProfile &factors = step_named(plans.at(0), "cholesky 2 of 3x3"),
                    &solves = step_named(plans.at(0), "solve_triangular 2 of 3x5");
  EXPECT_EQ(factors.flops, 2 * 9);
  EXPECT_EQ(factors.bytes, 2 * 8 * (9 + 9));
  EXPECT_EQ(solves.flops, 2 * 9 * 5);
  EXPECT_EQ(solves.bytes, 2 * 8 * (9 + 15 + 15));
}

TEST(Profile, SeesOnlyWhatIsCompiledMeanwhile) {
  const Tensor x = ones({3}, DType::float32, device());
  const auto twice = [](const Tensor& y) { return 2 * y; };
  auto before = compile(twice), during = compile(twice);
  before(x);
  EXPECT_TRUE(profile([&] { before(x); }).plans.empty());
  EXPECT_EQ(profile([&] { during(x); }).plans.size(), 1);
  EXPECT_TRUE(close(during(x), {2, 2, 2}));
}

TEST(Profile, AddsTogetherThePlansOfAPoolsThreads) {
  ThreadPool pool(device().is_host() ? 3 : 1);
  const auto [plans] = profile([&] {
    pool.for_each(40, [](int64_t) {
      compile([](const Tensor& y) { return 2 * y; })(ones({3}, DType::float32, device()));
    });
  });
  ASSERT_EQ(plans.size(), 1);
  EXPECT_EQ(plans[0].runs, 40);
}

TEST(Profile, AnOuterOneGoesOnAfterAnInnerOneHasEndedOrThrown) {
  const auto run = [](const char* name) {
    compile([](const Tensor& y) { return 2 * y; }, {.name = name})(ones({3}, DType::float32, device()));
  };
  const auto [plans] = profile([&] {
    EXPECT_EQ(profile([&] { run("inner"); }).plans.size(), 1);
    EXPECT_THROW(profile([] { fail("failed"); }), Error);
    run("outer");
  });
  ASSERT_EQ(plans.size(), 1);
  EXPECT_EQ(plans[0].name, "outer");
}

TEST(Profile, AFailedCheckStillThrowsAndChangesNothing) {
  const Variable total(zeros({}, DType::float32, device()), "total");
  auto add_log = compile([&](const Tensor& x) {
    check_finite(log(x), "the logarithm");
    total.assign(total + log(x));
  });
  EXPECT_THROW(profile([&] { add_log(tensor(-1.0F, device())); }), NonFiniteError);
  EXPECT_EQ(total.item(), 0);
}

}  // namespace
}  // namespace pullback::test
