// What passes between the host and the device, as the emulator counts it.
#include <emulator.h>

#include <pullback/pullback.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

using emulator::Counters;

Counters since(const Counters& start) {
  const Counters now = emulator::counters();
  return {now.kernel_launches - start.kernel_launches,   now.cublas_calls - start.cublas_calls,
          now.graph_launches - start.graph_launches,     now.allocations - start.allocations,
          now.synchronisations - start.synchronisations, now.bytes_to_device - start.bytes_to_device,
          now.bytes_to_host - start.bytes_to_host};
}

TEST(Traffic, AReplayIsOneGraphBetweenTwoCopies) {
  const Variables weights = parameters({{"w", ones({3, 2}, DType::float32, device())}});
  Adam adam(weights);
  auto update =
      compile([&](const Tensor& x) { return adam.step(grad(sum(tanh(matmul(x, weights["w"]))), weights)); });
  const Tensor x = ones({4, 3}, DType::float32, device());
  update(x);
  device().pipeline([&] {
    const Counters start = emulator::counters();
    for (int i = 0; i < 10; ++i) update(x);
    const Counters used = since(start);
    EXPECT_EQ(used.graph_launches, 10);
    EXPECT_EQ(used.kernel_launches + used.cublas_calls, 20);  // Its arguments in, and its results out
    EXPECT_EQ(used.allocations, 0);
    EXPECT_EQ(used.synchronisations, 0);
    EXPECT_EQ(used.bytes_to_device + used.bytes_to_host, 0);
  });
  EXPECT_EQ(adam.steps(), 11);
}

TEST(Traffic, FreedMemoryIsReused) {
  const Tensor x = ones({1000}, DType::float32, device());
  sum(exp(x) * 2).item();
  const Counters start = emulator::counters();
  for (int i = 0; i < 10; ++i) sum(exp(x) * 2).item();
  EXPECT_EQ(since(start).allocations, 0);
}

/// The traffic of a third iteration, logging included.
Counters one_iteration(int64_t environments, int64_t rollout, int64_t epochs) {
  Envs batch = built_in_environment("Pendulum-v1").make(environments, {.seed = 1, .device = device()});
  Ppo ppo(batch.spec(),
          {.hidden = {8}, .rollout = rollout, .epochs = epochs, .batch = 8, .device = device()});
  Counters start, used;
  const auto on_progress = [&](const Progress&) {
    used = since(start);
    start = emulator::counters();
  };
  train(ppo, batch, {.steps = 3 * environments * rollout, .log_every = 1, .on_progress = on_progress});
  return used;
}

TEST(Traffic, APpoIterationReadsBackOnlyItsMetrics) {
  const Counters small = one_iteration(2, 4, 1), large = one_iteration(8, 12, 2);
  EXPECT_GT(large.graph_launches, small.graph_launches);
  const int64_t more_minibatches = 8 * 12 * 2 / 8 - 2 * 4 / 8;
  EXPECT_EQ(large.kernel_launches, small.kernel_launches + 2 * more_minibatches);
  EXPECT_EQ(large.synchronisations, small.synchronisations);
  EXPECT_EQ(large.bytes_to_host, small.bytes_to_host);
  EXPECT_LT(large.bytes_to_host, 256);
  EXPECT_EQ(large.bytes_to_device, 0);
  EXPECT_EQ(large.allocations, 0);
}

}  // namespace
}  // namespace pullback::test
