#include <pullback/autodiff/grad.h>
#include <pullback/engine/backend/backend.h>
#include <pullback/engine/compile.h>
#include <pullback/engine/generator.h>
#include <pullback/engine/graph/node.h>
#include <pullback/tests/support/allocations.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

TEST(HostMemory, AReshapeSharesItsInputsMemory) {
  const Tensor x = tensor({1.0F, 2.0F}), column = reshape(x, {2, 1});
  EXPECT_EQ(column.data<float>().data(), x.data<float>().data());
  EXPECT_TRUE(throws([&] { x.data<double>(); }, {"as float64"}));
}

TEST(HostMemory, RecyclingReusesOnlyWhatNobodyElseHolds) {
  Tensor x = tensor({1.0F, 2.0F});
  EXPECT_EQ(allocations_in([&] { recycle(x); }), 0);
  const Tensor view = reshape(x, {2, 1});
  *static_cast<float*>(recycle(x)) = 9;
  EXPECT_TRUE(close(view, {1, 2}));
}

TEST(HostMemory, TheCounterSeesATensorsAlignedBuffer) {
  EXPECT_EQ(allocations_in([] { const Buffer buffer(Device::cpu(), 100); }), 1);
}

TEST(HostMemory, ReplayingATrainingStepAllocatesNothing) {
  Generator generator(1);
  const Variables w =
      parameters({{"in", generator.normal({64, 64}) / 8}, {"out", generator.normal({65, 2})}});
  const Variable store(generator.normal({600, 64}));
  const auto train = [&](const Tensor& row, const Tensor& at) {
    store.write_rows(at, row);
    const Tensor x = store.read_rows(generator.permutation(600));
    const Tensor y = matmul(concatenate({tanh(matmul(x, w["in"])), generator.normal({600, 1})}, 1), w["out"]);
    const Tensor loss = mean(square(scan(logsumexp(y, 1), 0.5, Direction::reverse)));
    check_finite(loss, "the loss");
    for (const auto& [name, gradient] : grad(loss, w)) w[name].assign(w[name] - 1e-3 * gradient);
    return std::tuple(loss, y);
  };
  const Tensor row = generator.normal({64}), at = tensor(int64_t{5});
  for (const std::vector<std::string>& skip : {std::vector<std::string>{}, pass_names()}) {
    auto step = compile(train, {.skip = skip});
    auto held = step(row, at);
    const auto replay = [&] {
      for (int i = 0; i < 4; ++i) held = step(row, at);
    };
    EXPECT_EQ(allocations_in(replay), 0);
  }
}

TEST(HostMemory, ReplayingAFactorisationAndItsGradientAllocatesNothing) {
  auto slope = compile([](const Tensor& a) { return grad(sum(solve_triangular(cholesky(a), a)), a); });
  const Tensor a = tensor({4.0, 2.0, 2.0, 10.0}, {2, 2});
  slope(a);
  EXPECT_EQ(allocations_in([&] { slope(a); }), 0);
}

TEST(HostMemory, GraphsAndPlansLeaveNothingBehind) {
  const Variable w = Variable::parameter(ones({100}));
  const auto outer_step = [&] {
    Tensor t = w;
    for (int i = 0; i < 3; ++i) t = t - 0.25 * grad(sum(t * t), t);
    w.assign(w - grad(sum(t * t), w));
  };
  const int64_t before = live_allocations();
  for (int i = 0; i < 3; ++i) outer_step();
  compile(outer_step)();
  EXPECT_EQ(live_allocations(), before);
}

}  // namespace
}  // namespace pullback::test
