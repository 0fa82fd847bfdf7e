// The host's own threads, with no pool.
#include <future>

#include <pullback/algos/ddpg.h>
#include <pullback/algos/ppo.h>
#include <pullback/tests/algos/hosted.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

std::vector<double> hosted_weights(bool off_policy, uint64_t seed) {
  std::unique_ptr<Agent> agent;
  if (off_policy) {
    agent = std::make_unique<Ddpg>(hosted_spec(),
                                   td3({.hidden = {8}, .replay = 64, .warmup = 8, .batch = 8, .seed = seed}));
  } else {
    agent = std::make_unique<Ppo>(hosted_spec(),
                                  PpoOptions{.hidden = {8}, .rollout = 8, .epochs = 2, .seed = seed});
  }
  play_hosted(*agent, 64);
  EXPECT_GT(agent->updates(), 0);
  std::vector<double> all;
  for (const auto& [name, weight] : agent->learned())
    std::ranges::copy(values(weight), std::back_inserter(all));
  return all;
}

TEST(HostThreads, AgentsThatTrainAtOnceLearnWhatEachWouldAlone) {
  std::vector<std::future<std::vector<double>>> together;
  for (uint64_t seed = 0; seed < 4; ++seed)
    together.push_back(std::async(std::launch::async, hosted_weights, seed % 2, seed));
  for (const auto& result : together) result.wait();
  for (uint64_t seed = 0; seed < 4; ++seed) EXPECT_EQ(together[seed].get(), hosted_weights(seed % 2, seed));
}

TEST(HostThreads, ShareOnePolicy) {
  const Policy policy = Ppo(hosted_spec(), {.seed = 1}).policy();
  const auto sweep = [&](float start) {
    std::vector<float> actions(2000);
    for (size_t i = 0; i < actions.size(); ++i) {
      const float observation = start + static_cast<float>(i) / 1000;
      EXPECT_EQ(policy.act({&observation, 1}, {&actions[i], 1}), Policy::Status::ok);
    }
    return actions;
  };
  auto left = std::async(std::launch::async, sweep, -2.0F),
       right = std::async(std::launch::async, sweep, 1.0F);
  left.wait();
  right.wait();
  EXPECT_EQ(left.get(), sweep(-2));
  EXPECT_EQ(right.get(), sweep(1));
}

}  // namespace
}  // namespace pullback::test
