// Whole runs with memory, images and masks, and runs that start from a policy alone.
#include <pullback/algos/ddpg.h>
#include <pullback/algos/ppo.h>
#include <pullback/runs/agent_file.h>
#include <pullback/runs/run.h>
#include <pullback/tests/algos/hosted.h>
#include <pullback/tests/envs/game.h>
#include <pullback/tests/runs/scratch.h>
#include <pullback/tests/runs/short_run.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

using Networks = InScratchFolder;

struct Player {
  Envs batch = envs([] { return Game(); }, 2, {.seed = 1});
  Ppo ppo{batch.spec(), {.hidden = {4}, .memory = 3, .sequence = 6, .rollout = 12, .epochs = 2, .batch = 12}};
  Play play{ppo, batch};
};

TEST_F(Networks, ARunWithAllOfThemResumesExactly) {
  Player whole, first, second;
  train(whole.play, {.steps = 96, .out = "whole", .log_every = 1, .report = false});
  train(first.play, {.steps = 48, .out = "halves", .log_every = 1, .report = false});
  EXPECT_FALSE(
      train(second.play, {.steps = 96, .out = "halves", .resume = true, .log_every = 1, .report = false})
          .restarted_episodes);
  for (const auto& [name, value] : whole.ppo.state())
    EXPECT_TRUE(same_bits(second.ppo.state()[name], value)) << name;
}

TEST_F(Networks, ItsLossPassesGradcheck) {
  Player player;
  const std::vector<CheckedCase> cases = gradcheck(player.play);
  EXPECT_GE(cases.size(), 3);
  for (const auto& [name, result] : cases) EXPECT_TRUE(result.passed()) << name << ": " << result;
}

/// Its state keeps a hundredth of itself at each step.
struct Forgetful {
  Forgetful(const std::string& name, int64_t, int64_t) : gain(name + ".gain") {}
  static int64_t state_size() { return 1; }
  Tensors init(Generator&) const { return {{gain, ones({1})}}; }
  Network::Result operator()(const Tensors& weights, const Tensor& x, const Tensor& state) const {
    const Tensor next = 0.01 * state + x * weights[gain];
    return {next, next};
  }
  std::string gain;
};

TEST_F(Networks, ExplainFollowsAGradientThroughTime) {
  Ppo ppo(hosted_spec(), {.network = network<Forgetful>, .sequence = 8, .rollout = 8});
  HostLoop loop(ppo, hosted_spec());
  for (std::array<float, 2> seen{1, -2}, actions{}; !loop.ready();) {
    loop.act(seen, actions);
    loop.observe(std::array<Step, 2>{{{actions[0]}, {actions[1]}}}, seen);
  }
  const Loss loss = ppo.losses().at(0);
  const std::vector<double>& norms = loss.through_time.at("actor");
  ASSERT_EQ(norms.size(), 8);
  for (size_t back = 1; back < 8; ++back) EXPECT_NEAR(norms[back] / norms[back - 1], 0.01, 1e-6);
  EXPECT_NE(text(explain(loss)).find("nothing older can be learned"), std::string::npos) << explain(loss);
}

TEST_F(Networks, ACurriculumsStudentHasMemoryAndOtherAlgorithmsRefuseIt) {
  Config config = short_run("spdl");
  config.set("memory=4");
  start_run(config, "run", {}, {});
  EXPECT_EQ(Policy::load("run").state_size(), 4);
  EXPECT_TRUE(std::isfinite(evaluate_run("run", 2, 1).mean_return));
  for (const char* algorithm : {"ddpg", "td3", "sac", "maml"}) {
    EXPECT_TRUE(throws<InputError>(
        [&] {
          Config other = short_run(algorithm);
          other.set("memory=4");
          start_run(other, algorithm, {}, {});
        },
        {"memory", "PPO"}));
  }
}

template <class Agent, class Options>
void expect_a_policy_to_start(Options options) {
  Agent trained(hosted_spec(), options);
  play_hosted(trained, 24);
  trained.policy().save("policy");
  options.seed = 7;
  Agent fresh(hosted_spec(), options);
  load_learned(fresh, "policy");
  const Tensor observations = tensor<float>({-1, 0.3, 2}, {3, 1});
  EXPECT_TRUE(identical(fresh.policy()(observations), trained.policy()(observations)));
}

TEST_F(Networks, APolicyAloneGivesAnAgentItsActor) {
  expect_a_policy_to_start<Ppo>(PpoOptions{.hidden = {4}, .rollout = 8});
  expect_a_policy_to_start<Ddpg>(DdpgOptions{.hidden = {4}, .warmup = 8, .batch = 4});
  Ppo other(hosted_spec(), {.hidden = {4}});
  EXPECT_TRUE(throws<InputError>([&] { load_learned(other, "policy"); }, {"tanh"}));
}

}  // namespace
}  // namespace pullback::test
