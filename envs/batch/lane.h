#pragma once

#include <pullback/envs/environment.h>

namespace pullback {

/// What a batch tracks for each of its environments, on any device.
struct Lane {
  Rng rng;
  int64_t length = 0;
  double episode_return = 0;

  /// Counts a step into the episode, and returns it with the time limit applied.
  PULLBACK_SHARED Step count(Step step, int64_t max_steps) {
    ++length;
    episode_return += step.reward;
    step.truncated = !step.terminated && (step.truncated || (max_steps > 0 && length >= max_steps));
    return step;
  }
};

}  // namespace pullback
