// What the driver promises for every algorithm.
#include <pullback/envs/built_in.h>
#include <pullback/runs/checkpoint.h>
#include <pullback/runs/run.h>
#include <pullback/tests/runs/scratch.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

using EveryAlgorithm = InScratchFolder;

Config short_run(const Algorithm& algorithm) {
  if (algorithm.name == "maml") {
    Config config(algorithm.name, "Bandit");
    for (const char* setting : {"steps=448", "tasks=2", "episodes=10", "estimator=emaml", "log_every=100"})
      config.set(setting);
    return config;
  }
  Config config(algorithm.name, algorithm.name == "spdl" ? "PointMass2D" : "Pendulum-v1");
  const std::vector<const char*> on_policy{"rollout=32", "lr=1e-3"},
      off_policy{"warmup=50",        "replay=100",    "noise=ou",
                 "noise_decay=0.99", "actor_lr=1e-3", "critic_lr=1e-3"};
  for (const char* setting : {"steps=448", "envs=2", "batch=16", "hidden=8", "log_every=100"})
    config.set(setting);
  for (const char* setting : algorithm.name == "ppo" || algorithm.name == "spdl" ? on_policy : off_policy)
    config.set(setting);
  return config;
}

TEST_F(EveryAlgorithm, GivesAHostsOwnLoopTheSameBits) {
  for (const Algorithm& algorithm : algorithms()) {
    const Config config = short_run(algorithm);
    const auto* recipe = dynamic_cast<const AgentRecipe*>(&config.recipe());
    if (recipe == nullptr) continue;
    start_run(config, algorithm.name, {}, {});

    const Setting setting{built_in_environment(config.environment())};
    Envs envs = recipe->make_envs(setting);
    const auto agent = recipe->make_agent(envs.spec(), setting);
    for (int64_t steps = 0; steps < config.steps; steps += envs.spec().count) {
      agent->observe(envs.step(agent->act(envs.observations())));
      if (agent->ready()) agent->update();
    }
    EXPECT_GT(agent->updates(), 0);
    const Tensors driven = Checkpoint::load(algorithm.name).agent;
    for (const auto& [name, variable] : agent->learned())
      EXPECT_TRUE(same_bits(variable, driven[name])) << name;
    EXPECT_GT(max(abs(agent->gradients()["actor.0.weight"])).item(), 0);
  }
}

TEST_F(EveryAlgorithm, ResumesExactly) {
  for (const Algorithm& algorithm : algorithms()) {
    const Config config = short_run(algorithm);
    const std::string broken = algorithm.name + "-broken";
    start_run(config, algorithm.name, {}, {});
    std::atomic<bool> stop = false;
    const auto at_second_row = [&](const Progress& progress) { stop = progress.steps >= 200; };
    EXPECT_FALSE(
        start_run(config, broken, {}, {.on_progress = at_second_row, .stop = &stop}).progress.finished());
    resume_run(run_config(broken), broken, {});
    EXPECT_TRUE(same_run(algorithm.name, broken)) << algorithm.name;
  }
}

}  // namespace
}  // namespace pullback::test
