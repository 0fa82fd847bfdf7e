#pragma once

#include <pullback/runs/run.h>

namespace pullback::test {

/// A few iterations of tiny networks, in which schedules move, replay wraps round and a teacher updates.
inline Config short_run(const std::string& algorithm, std::string environment = {},
                        const std::string& choice = "seed=0") {
  if (environment.empty())
    environment = algorithm == "maml" ? "Bandit" : algorithm == "spdl" ? "PointMass2D" : "Pendulum-v1";
  if (algorithm == "shac" && environment == "Pendulum-v1") environment = "CartPoleSwingUp";
  Config config(algorithm, environment);
  config.set_all({choice, "steps=448", "log_every=100", "hidden=8"});
  if (algorithm == "maml") {
    const int64_t longest = config.environment_type().spec().max_steps, episodes = longest == 1 ? 8 : 1;
    config.set_all({"tasks=2", text("episodes=", episodes), "inner_lr=0.01"});
    config.steps += 4 * episodes * longest;  // The most that one iteration can take
    return config;
  }
  if (algorithm == "shac") {
    config.set_all({"envs=4", "horizon=4"});
    return config;
  }
  config.set_all({"envs=2", "batch=16"});
  if (algorithm == "spdl")
    config.set_all(
        {"teacher_update_offset=0", "teacher_update_frequency=64", "test_every=100", "test_episodes=1"});
  if (algorithm == "ppo" || (algorithm == "spdl" && !choice.starts_with("student"))) {
    config.set_all({"rollout=32", "epochs=2", "max_kl=0", "lr=[1e-3, 0]"});
  } else {
    config.set_all(
        {"warmup=50", "replay=100", "updates_per_step=1", "actor_lr=[1e-3, 0]", "critic_lr=[1e-3, 0]"});
    if (algorithm != "sac" && choice != "student=sac") config.set_all({"noise=ou", "noise_decay=0.99"});
  }
  return config;
}

inline Evaluation evaluate_run(const std::filesystem::path& folder, int64_t episodes, uint64_t seed) {
  return pullback::evaluate_run(run_config(folder), folder, episodes, seed);
}

}  // namespace pullback::test
