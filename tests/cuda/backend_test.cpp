#include <thread>

#include <pullback/pullback.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

TEST(Transfers, KeepEveryBitAndPassGradientsBack) {
  const Tensor x = tensor({1.5, -2.0, 3.0}).requires_grad();
  const Tensor there = x.to(device());
  EXPECT_EQ(there.device(), device());
  EXPECT_TRUE(same_bits(there.to(Device::cpu()), x));

  const Tensor first = grad(sum(there * there * there), x), second = grad(sum(first), x);
  EXPECT_EQ(first.device(), Device::cpu());
  EXPECT_TRUE(close(first, {6.75, 12, 27}));
  EXPECT_TRUE(close(second, {9, -12, 18}));
  EXPECT_TRUE(close(grad(sum(second), x), {6, 6, 6}));
}

TEST(Transfers, AreNeverImplicit) {
  const Tensor here = ones({2, 2}), there = ones({2, 2}, DType::float32, device());
  EXPECT_TRUE(throws([&] { here + there; }, {"add", "cpu", "cuda"}));
  EXPECT_TRUE(throws([&] { matmul(there, here); }, {"matmul", "cpu", "cuda"}));
  EXPECT_TRUE(throws([&] { Variable(there, "w").assign(here); }, {"'w'", "cpu", "cuda"}));
  EXPECT_TRUE(throws([&] { there.data<float>(); }, {"cuda", "to_vector"}));
  EXPECT_TRUE(
      throws([&] { compile([](const Tensor& x) { return x.to(Device::cpu()); })(there); }, {"one device"}));
  EXPECT_TRUE(throws(
      [&] { compile([](const Tensor& a, const Tensor& b) { return std::tuple(-a, -b); })(here, there); },
      {"cpu", "cuda"}));
}

TEST(DeviceMemory, RunningOutGivesTheSizeAndLeavesTheDeviceUsable) {
  EXPECT_TRUE(throws(
      [] {
        zeros({1 << 20, 1 << 20}, DType::float32, device());
      },
      {"out of memory on cuda", "4398046511104 bytes"}));
  EXPECT_TRUE(close(reals({1, 2}) + 1, {2, 3}));
}

TEST(Generators, DrawWhatTheCpuDraws) {
  Generator here(7, "test"), there(7, "test", device());
  EXPECT_TRUE(same_bits(there.uniform({1001}), here.uniform({1001})));
  EXPECT_TRUE(same_bits(there.permutation(777), here.permutation(777)));
  EXPECT_TRUE(same_bits(there.integers({33}, 10), here.integers({33}, 10)));
  EXPECT_TRUE(all_close(there.normal({1001}), here.normal({1001}), 1e-5));
}

TEST(Pipelines, ReportAFailureAtTheirEndAndFreezeTheFunctionThatFailed) {
  const Variable countdown(reals({2}));
  auto step = compile([&] {
    check_finite(1 / countdown, "the reciprocal");
    countdown.assign(countdown - 1);
  });
  int calls = 0;
  const auto five_steps = [&] {
    for (calls = 0; calls < 5; ++calls) step();
  };
  EXPECT_TRUE(
      throws<NonFiniteError>([&] { device().pipeline(five_steps); }, {"the reciprocal is not finite"}));
  EXPECT_EQ(calls, 5);
  EXPECT_EQ(countdown.item(), 0);

  countdown.assign(reals({10}));
  device().pipeline(five_steps);
  EXPECT_EQ(countdown.item(), 5);
}

TEST(Pipelines, NameTheFirstCheckThatFailedThoughALaterOneRunsSooner) {
  const Variable total(reals({1}));
  auto step = compile([&](const Tensor& x) {
    check_finite(matmul(matmul(x, x), x), "the cube");
    check_finite(x, "the argument");
    total.assign(total + 1);
  });
  const Tensor x = full({2, 2}, INFINITY, DType::float32, device());
  EXPECT_TRUE(throws<NonFiniteError>([&] { device().pipeline([&] { step(x); }); }, {"the cube"}));
  EXPECT_EQ(total.item(), 1);
}

TEST(Pipelines, KeepTheFirstFailureWhenALaterCallFailsSooner) {
  auto step = compile([](const Tensor& a, const Tensor& b) {
    check_finite(a, "the first");
    check_finite(b, "the second");
  });
  const Tensor good = reals({1}), bad = reals({NAN});
  const auto two_steps = [&] {
    step(good, bad);
    step(bad, good);
  };
  EXPECT_TRUE(throws<NonFiniteError>([&] { device().pipeline(two_steps); }, {"the second"}));
}

TEST(Graphs, ALaterCheckThatRunsSoonerDisturbsNothingBeforeIt) {
  const Variable rows(zeros({2, 2}, DType::float64, device()));
  auto step = compile([&](const Tensor& x, const Tensor& bad) {
    Tensor y = exp(matmul(x, x));
    rows.write_rows(integers({1, 0}), y);
    check_finite(y, "the result");
    check_finite(bad, "the argument");
    return y;
  });
  const auto one_step = [&] { step(zeros_like(rows), reals({NAN})); };
  EXPECT_TRUE(throws<NonFiniteError>([&] { device().pipeline(one_step); }, {"the argument"}));
  EXPECT_TRUE(close(rows, {1, 1, 1, 1}));
}

TEST(Graphs, TakeMoreArgumentsAndStepsThanOneLaunchHolds) {
  std::vector<Tensor> parts;
  for (int size = 1; size <= 70; ++size) parts.push_back(full({size}, size, DType::float32, device()));
  const auto sums = compile([](std::vector<Tensor> all) {
    for (Tensor& part : all) part = sum(part + 1);
    return all;
  })(parts);
  for (int size = 1; size <= 70; ++size) EXPECT_EQ(sums[size - 1].item(), size * (size + 1));
}

TEST(Threads, ShareTheDeviceWhileCompilingAndReplaying) {
  const auto work = [](double start, double& result) {
    const Variable total(full({4, 4}, start, DType::float64, device()));
    const Tensor halves = full({4, 4}, 0.5, DType::float64, device());
    for (int round = 0; round < 10; ++round) compile([&] { total.assign(matmul(total, halves)); })();
    result = sum(total).item();
  };
  double first = 0, second = 0;
  std::thread other(work, 1, std::ref(first));
  work(3, second);
  other.join();
  EXPECT_EQ(first, 16 * 1024);
  EXPECT_EQ(second, 3 * 16 * 1024);
}

}  // namespace
}  // namespace pullback::test
