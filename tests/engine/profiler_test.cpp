#include <pullback/engine/compile.h>
#include <pullback/engine/generator.h>
#include <pullback/engine/profiler.h>
#include <pullback/engine/thread_pool.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

const StepProfile& step_named(const PlanProfile& plan, const std::string& kernel) {
  const auto found = std::ranges::find(plan.steps, kernel, &StepProfile::kernel);
  if (found == plan.steps.end()) fail("there is no step '", kernel, "' in\n", std::vector{plan});
  return *found;
}

TEST(Profiler, CountsRunsAndTheWorkOfEachStep) {
  Generator generator(1, "test", device());
  const Tensor x = generator.normal({5, 7}), w = generator.normal({7, 3});
  const auto f = [&](const Tensor& rows) { return exp(matmul(rows, w)) * 2; };
  const Tensor expected = f(x);

  const Profiler profiler;
  auto layer = compile(f, {.name = "layer"});
  for (int run = 0; run < 5; ++run) EXPECT_TRUE(matches_eager(layer(x), expected)) << run;

  const std::vector<PlanProfile> plans = profiler.plans();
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

TEST(Profiler, SeesOnlyWhatIsCompiledWhileItLives) {
  const Tensor x = ones({3}, DType::float32, device());
  const auto twice = [](const Tensor& y) { return 2 * y; };
  auto before = compile(twice), during = compile(twice);
  before(x);
  {
    const Profiler profiler;
    before(x);
    EXPECT_TRUE(profiler.plans().empty());
    during(x);
    EXPECT_EQ(profiler.plans().size(), 1);
  }
  EXPECT_TRUE(close(during(x), {2, 2, 2}));
}

TEST(Profiler, AddsTogetherThePlansOfAPoolsThreads) {
  ThreadPool pool(device().is_host() ? 3 : 1);
  const Profiler profiler;
  pool.for_each(40, [](int64_t) {
    compile([](const Tensor& y) { return 2 * y; })(ones({3}, DType::float32, device()));
  });
  ASSERT_EQ(profiler.plans().size(), 1);
  EXPECT_EQ(profiler.plans()[0].runs, 40);
}

TEST(Profiler, AFailedCheckStillThrowsAndChangesNothing) {
  const Variable total(zeros({}, DType::float32, device()), "total");
  const Profiler profiler;
  auto add_log = compile([&](const Tensor& x) {
    check_finite(log(x), "the logarithm");
    total.assign(total + log(x));
  });
  EXPECT_THROW(add_log(tensor(-1.0F, device())), NonFiniteError);
  EXPECT_EQ(total.item(), 0);
}

}  // namespace
}  // namespace pullback::test
