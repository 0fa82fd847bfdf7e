#pragma once

#include <pullback/envs/environment.h>

namespace pullback::test {

/// Has all kinds of observation, two choices with masks, and episodes that end in both ways.
struct Game {
  static constexpr int64_t kPixels = 5 * 5 * 2;
  int64_t forbidden = 0;

  static Spec spec() {
    return {
        Dict({{"speed", Box(1)}, {"screen", Box({5, 5, 2}, {0}, {255}, "uint8")}, {"gear", Discrete(3, 1)}}),
        MultiDiscrete({3, 2}), /*max_steps=*/7};
  }
  void reset(Rng& rng, Out observation) {
    observation[0] = static_cast<float>(rng.uniform(-9, 9));
    for (int64_t i = 1; i <= kPixels; ++i) observation[i] = static_cast<float>(rng.integer(256));
    observation[kPixels + 1] = static_cast<float>(1 + rng.integer(3));
    forbidden = rng.integer(5);
  }
  Step step(In action, Rng& rng, Out observation) {
    reset(rng, observation);
    return {action[0] - action[1], rng.integer(8) == 0};
  }
  void action_masks(Out allowed) const {
    for (int64_t i = 0; i < 5; ++i) allowed[i] = i == forbidden ? 0 : 1;
  }
};

}  // namespace pullback::test
