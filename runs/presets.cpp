#include <pullback/runs/presets.h>

namespace pullback {
namespace {

struct Preset {
  std::string_view algorithm, environment, settings;
};

constexpr Preset kPresets[] = {
    {"ppo", "CartPole-v1", R"(
      steps = 200_000
      envs = 16
      rollout = 64
      lr = [1e-3, 0]
      gamma = 0.98
      lambda = 0.8
    )"},
    {"ppo", "Pendulum-v1", R"(
      steps = 400_000
      envs = 16
      rollout = 128
      lr = [2e-3, 0]
      gamma = 0.95
      initial_std = 0.7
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
