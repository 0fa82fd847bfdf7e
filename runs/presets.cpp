#include <pullback/runs/presets.h>

namespace pullback {
namespace {

struct Preset {
  std::string_view algorithm, environment, settings;
};

constexpr Preset kPresets[] = {
    {"ppo", "CartPole-v1", R"(
      steps = 400_000
      envs = 16
      activation = "relu"
      rollout = 64
      epochs = 4
      lr = [1e-3, 0]
      entropy_weight = 0.01
    )"},
    {"ppo", "Pendulum-v1", R"(
      steps = 500_000
      envs = 16
      activation = "relu"
      rollout = 128
      epochs = 4
      lr = [3e-3, 0]
      gamma = 0.95
      normalize_observations = false
    )"},
};

}  // namespace

std::string_view preset(std::string_view algorithm, std::string_view environment) {
  for (const Preset& candidate : kPresets) {
    if (candidate.algorithm == algorithm && candidate.environment == environment) return candidate.settings;
  }
  return {};
}

}  // namespace pullback
