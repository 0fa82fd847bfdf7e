// An environment that steps on the GPU, inside the one kernel that plays a whole rollout:
//
//   gpu_environment train ppo Hover --device cuda
#include <pullback/cli/command_line.h>
#include <pullback/envs/on_device.cuh>

namespace pb = pullback;

/// A drone that must hold its height.
struct Hover {
  float height = 0, speed = 0;

  static pb::Spec spec() {
    return {.observation = pb::Box(2), .action = pb::Box(1, 0, 30), .max_steps = 200};
  }

  PULLBACK_SHARED void reset(pb::Rng& rng, pb::Out observation) {
    observation[0] = height = static_cast<float>(rng.uniform(-1, 1));
    observation[1] = speed = 0;
  }

  PULLBACK_SHARED pb::Step step(pb::In thrust, pb::Rng&, pb::Out observation) {
    observation[1] = speed += 0.02F * (thrust[0] - 9.8F);
    observation[0] = height += 0.02F * speed;
    return {.reward = 1 - std::abs(height) / 3, .terminated = std::abs(height) > 3};
  }
};

int main(int argc, char** argv) {
  const pb::EnvironmentType hover = pb::environment_on_device([] { return Hover{}; });
  return pb::command_line(
      argc, argv,
      {.environments = {{hover, "Hover", "hold a drone at a height"}},
       .presets = {
           {"ppo", "Hover", "steps = 20_000_000\nenvs = 4096\nrollout = 64\nepochs = 4\nlr = [1e-3, 0]"}}});
}
