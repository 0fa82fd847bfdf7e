#pragma once

#include <array>
#include <map>
#include <memory>

#include <pullback/c/api.h>
#include <pullback/tests/runs/scratch.h>

namespace pullback::test {

#define EXPECT_OK(call) EXPECT_EQ(call, PULLBACK_OK) << pullback_last_error()

/// A small program that trains through the C API: two environments, with two observed floats and one action.
struct CHost {
  using Settings = std::map<std::string, std::string>;

  /// The algorithm "choosing ppo" has discrete actions.
  explicit CHost(const std::string& algorithm, Settings settings = {}) {
    const bool chooses = algorithm == "choosing ppo";
    settings.merge(Settings{{"envs", "2"}, {"hidden", "8"}, {"batch", "4"}});
    settings.merge(algorithm.ends_with("ppo") ? Settings{{"rollout", "4"}, {"epochs", "2"}}
                                              : Settings{{"replay", "16"}, {"warmup", "6"}});
    if (algorithm == "ddpg" || algorithm == "td3") settings.merge(Settings{{"noise", "ou"}});
    const float low = -1, high = 1;
    EXPECT_OK(pullback_config_create(chooses ? "ppo" : algorithm.c_str(), 2, &config));
    EXPECT_OK(chooses ? pullback_config_set_discrete(config, 3)
                      : pullback_config_set_continuous(config, &low, &high, 1));
    for (const auto& [name, value] : settings)
      EXPECT_OK(pullback_config_set(config, name.c_str(), value.c_str()));
    EXPECT_OK(pullback_agent_create(config, &agent));
  }
  CHost(const CHost&) = delete;
  CHost& operator=(const CHost&) = delete;
  ~CHost() {
    pullback_agent_destroy(agent);
    pullback_config_destroy(config);
  }

  /// Makes the agent anew, from the config as it now is.
  void recreate() {
    pullback_agent_destroy(agent);
    EXPECT_OK(pullback_agent_create(config, &agent));
  }

  void act() {
    EXPECT_OK(pullback_agent_act(agent, observations.data(), 4, actions.data(), 2));
    for (size_t i = 0; i < 2; ++i) {
      observations[2 * i + 1] = observations[2 * i];
      observations[2 * i] = observations[2 * i] / 2 + actions[i];
      steps[i] = {-observations[2 * i] * observations[2 * i], observations[2 * i] > 1, actions[i] < 0};
    }
  }
  void observe() { EXPECT_OK(pullback_agent_observe(agent, steps.data(), 2, observations.data(), 4)); }
  bool ready() const {
    int is_ready = -1;
    EXPECT_OK(pullback_agent_ready(agent, &is_ready));
    return is_ready == 1;
  }
  void train(int count) {
    for (int step = 0; step < count; ++step) {
      act();
      observe();
      if (!ready()) continue;
      EXPECT_OK(pullback_agent_update(agent));
    }
  }

  /// All of the agent's state.
  std::string saved(const char* file = "saved") const {
    EXPECT_OK(pullback_agent_save(agent, file));
    return contents(file);
  }

  pullback_config* config = nullptr;
  pullback_agent* agent = nullptr;
  std::array<float, 4> observations{1, 0, -1, 0};
  std::array<float, 2> actions{};
  std::array<pullback_step, 2> steps{};
};

}  // namespace pullback::test
