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
          now.bytes_to_host - start.bytes_to_host,       now.launches_run - start.launches_run};
}

TEST(Traffic, AReplayIsOneGraphOfTwoLaunchesAndCopiesNothing) {
  const Variables weights = parameters({{"w", ones({3, 2}, DType::float32, device())}});
  Adam adam(weights);
  auto update =
      compile([&](const Tensor& x) { return adam.step(grad(sum(tanh(matmul(x, weights["w"]))), weights)); });
  const Tensor x = ones({4, 3}, DType::float32, device());
  for (int i = 0; i < 2; ++i) update(x);  // Its result has two places.
  const Counters start = emulator::counters();
  device().pipeline([&] {
    for (int i = 0; i < 10; ++i) update(x);
    const Counters used = since(start);
    EXPECT_EQ(used.graph_launches, 10);
    EXPECT_EQ(used.kernel_launches + used.cublas_calls, 0);
    EXPECT_EQ(used.allocations, 0);
    EXPECT_EQ(used.synchronisations, 0);
    EXPECT_EQ(used.bytes_to_device + used.bytes_to_host, 0);
  });
  EXPECT_EQ(since(start).launches_run, 2 * 10);
  EXPECT_EQ(adam.steps(), 12);
}

TEST(Traffic, ArgumentsThatKeepMovingAreCopiedInsteadOfCapturedAgain) {
  auto twice = compile([](const Tensor& x) { return 2 * x; });
  std::vector<Tensor> all;
  for (int i = 0; i < 20; ++i) all.push_back(full({3}, i, DType::float32, device()));
  for (int i = 0; i < 20; ++i) EXPECT_EQ(sum(twice(all[i])).item(), 6 * i);
  const Counters start = emulator::counters();
  twice(all[19]);
  EXPECT_EQ(since(start).kernel_launches, 2);
}

TEST(Traffic, OffPolicyUpdatesAreAGraphEachWithNoWaitBetween) {
  const auto one_round = [](double updates_per_step) {
    Envs batch = built_in_environment("Pendulum-v1").make(1, {.seed = 1, .device = device()});
    Ddpg agent(batch.spec(), td3({.hidden = {8},
                                  .replay = 16,
                                  .warmup = 0,
                                  .batch = 4,
                                  .updates_per_step = updates_per_step,
                                  .device = device()}));
    Collector collector(batch, agent);
    Counters start;
    for (int round = 0; round < 2; ++round) {
      collector.collect();
      start = emulator::counters();
      agent.update();
    }
    return since(start);
  };
  const Counters few = one_round(2), many = one_round(8);
  EXPECT_EQ(many.graph_launches, 8);
  EXPECT_EQ(many.kernel_launches, 0);
  EXPECT_EQ(many.synchronisations, few.synchronisations);
}

TEST(Traffic, MetaUpdatesDoNotWaitForEachOther) {
  const auto one_round = [](int64_t epochs) {
    Maml maml(built_in_environment("Bandit"),
              {.hidden = {4}, .tasks = 2, .episodes = 4, .epochs = epochs, .device = device()});
    Counters start;
    for (int round = 0; round < 8; ++round) {
      maml.collect(Collector::kUnlimited);
      start = emulator::counters();
      maml.update();
    }
    return since(start);
  };
  const Counters few = one_round(2), many = one_round(5);
  EXPECT_EQ(many.synchronisations, few.synchronisations);
  EXPECT_EQ(many.bytes_to_host, few.bytes_to_host);
}

TEST(Traffic, FreedMemoryIsReused) {
  const Tensor x = ones({1000}, DType::float32, device());
  sum(exp(x) * 2).item();
  const Counters start = emulator::counters();
  for (int i = 0; i < 10; ++i) sum(exp(x) * 2).item();
  EXPECT_EQ(since(start).allocations, 0);
}

/// The traffic of a fifth iteration, logging included.
Counters one_iteration(int64_t environments, int64_t rollout, int64_t epochs) {
  Envs batch = built_in_environment("Pendulum-v1").make(environments, {.seed = 1, .device = device()});
  Ppo ppo(batch.spec(),
          {.hidden = {8}, .rollout = rollout, .epochs = epochs, .batch = 8, .device = device()});
  Counters start, used;
  const auto on_progress = [&](const Progress&) {
    used = since(start);
    start = emulator::counters();
  };
  train(ppo, batch, {.steps = 5 * environments * rollout, .log_every = 1, .on_progress = on_progress});
  return used;
}

TEST(Traffic, APpoIterationReadsBackOnlyItsMetrics) {
  const Counters small = one_iteration(2, 8, 1), large = one_iteration(8, 12, 2);
  EXPECT_GT(large.graph_launches, small.graph_launches);
  EXPECT_EQ(large.kernel_launches, small.kernel_launches);
  EXPECT_EQ(large.synchronisations, small.synchronisations);
  EXPECT_EQ(large.bytes_to_host, small.bytes_to_host);
  EXPECT_LT(large.bytes_to_host, 256);
  EXPECT_EQ(large.bytes_to_device, 0);
  EXPECT_EQ(large.allocations, 0);
}

}  // namespace
}  // namespace pullback::test
