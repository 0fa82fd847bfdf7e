#pragma once

#include <pullback/envs/environment.h>

namespace pullback {

/// Five arms, each paying 1 or 0. An episode is one pull, and a task is the chances that the arms pay.
class Bandit {
 public:
  static constexpr const char* kName = "Bandit";

  static Spec spec() {
    return {.observation = Box(1, 1, 1), .action = Discrete(kArms), .max_steps = 1, .task = Box(kArms, 0, 1)};
  }

  void set_task(In chances) {
    for (int arm = 0; arm < kArms; ++arm) chances_[arm] = chances[arm];
  }

  PULLBACK_SHARED static void reset(Rng&, Out observation) { observation[0] = 1; }

  PULLBACK_SHARED Step step(In action, Rng& rng, Out observation) const {
    // A search, not an index: a device finds out only afterwards that an action was invalid.
    float chance = 0;
    for (int arm = 0; arm < kArms; ++arm)
      chance = action[0] == static_cast<float>(arm) ? chances_[arm] : chance;
    observation[0] = 1;
    return {rng.uniform() < chance ? 1.0 : 0.0, true};
  }

 private:
  static constexpr int kArms = 5;

  float chances_[kArms] = {0.1F, 0.3F, 0.5F, 0.7F, 0.9F};
};
static_assert(sizeof(Bandit) == 20, "Checkpoints hold these bytes, so the members and their order are fixed");

}  // namespace pullback
