#include <gtest/gtest.h>

#include <pullback/algos/ppo.h>
#include <pullback/envs/built_in.h>
#include <pullback/tests/support/allocations.h>

namespace pullback::test {
namespace {

struct Allocations {
  int64_t collecting = 0, updating = 0;
};

/// In the third iteration, when everything has been compiled.
Allocations steady_allocations(const char* environment, int64_t epochs) {
  Envs envs = built_in_environment(environment).make(2, {.seed = 1});
  Ppo ppo(envs.spec(), {.hidden = {8}, .rollout = 256, .epochs = epochs, .batch = 100, .max_kl = 1e6});
  Allocations counted;
  for (int iteration = 0; iteration < 3; ++iteration) {
    counted.collecting = allocations_in([&] {
      while (!ppo.ready()) ppo.observe(envs.step(ppo.act(envs.observations())));
    });
    counted.updating = allocations_in([&] { ppo.update(); });
  }
  return counted;
}

TEST(PpoAllocations, NoneComeWithAStepOrAMinibatch) {
  for (const char* environment : {"Pendulum-v1", "CartPole-v1"}) {
    const Allocations few_epochs = steady_allocations(environment, 1);
    EXPECT_EQ(few_epochs.collecting, 0) << environment;
    EXPECT_EQ(steady_allocations(environment, 4).updating, few_epochs.updating) << environment;
  }
}

}  // namespace
}  // namespace pullback::test
