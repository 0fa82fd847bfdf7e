#include <pullback/algos/ppo.h>
#include <pullback/tests/algos/hosted.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

TEST(HostLoop, HandsTheAgentWhatTheHostGave) {
  Ppo ppo(hosted_spec(), {.hidden = {4}, .rollout = 1, .device = device()});
  HostLoop loop(ppo, hosted_spec(), device());
  std::array<float, 2> actions{};
  loop.act(std::array{1.0F, 2.0F}, actions);
  loop.observe(std::array{Step{3, true, true}, Step{4, false, true}}, std::array{5.0F, 6.0F});
  const Variables stored = ppo.state().under("rollout.");
  EXPECT_TRUE(close(stored["observations"], {1, 2}));
  EXPECT_TRUE(close(clip(stored["actions"], -1, 1), {actions[0], actions[1]}));
  EXPECT_TRUE(close(stored["rewards"], {3, 4}));
  EXPECT_TRUE(close(stored["terminated"], {1, 0}));
  EXPECT_TRUE(close(stored["truncated"], {0, 1})) << "an episode that ends is not also cut short";
  EXPECT_TRUE(close(stored["next_observations"], {5, 6}));
}

TEST(HostLoop, AStepWhoseOutcomeIsNotFiniteMayBeGivenUp) {
  Ppo ppo(hosted_spec(), {.hidden = {4}, .rollout = 1, .device = device()});
  HostLoop loop(ppo, hosted_spec(), device());
  std::array<float, 2> actions{};
  loop.act(std::array{1.0F, 2.0F}, actions);
  EXPECT_TRUE(throws<NonFiniteError>(
      [&] {
        loop.observe(std::array<Step, 2>{}, std::array{0.0F, NAN});
      },
      {"element 0 of environment 1's next observation"}));
  loop.act(std::array{7.0F, 8.0F}, actions);
  loop.observe(std::array<Step, 2>{}, actions);
  EXPECT_TRUE(close(ppo.state()["rollout.observations"], {7, 8}));
  EXPECT_TRUE(loop.ready());
}

/// Once it is ready it stays so, and counts its updates.
struct Eager final : Agent {
  Tensor act(const Tensor& observations) override { return zeros_like(observations); }
  void observe(const Outcome&) override { ++seen; }
  bool ready() const override { return seen > 0; }
  void update() override { ++made; }
  int64_t updates() const override { return made; }
  std::vector<Metric> take_metrics() override { return {}; }
  Variables learned() const override { return {}; }
  Variables state() const override { return {}; }
  Policy policy() const override { fail("it has none"); }

  int64_t seen = 0, made = 0;
};

TEST(HostLoop, DrivesAnAgentThatStaysReady) {
  Eager agent;
  play_hosted(agent, 5, device());
  EXPECT_EQ(agent.updates(), 5);
  std::array<float, 2> numbers{};
  HostLoop loop(agent, hosted_spec(), device());
  EXPECT_NO_THROW(loop.act(numbers, numbers));
  loop.restart();
  EXPECT_TRUE(throws<OrderError>([&] { loop.act(numbers, numbers); }, {"update comes next"}));
}

}  // namespace
}  // namespace pullback::test
