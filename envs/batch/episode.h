#pragma once

#include <pullback/envs/environment.h>

namespace pullback {

/// What a batch tracks for each of its environments, on any device.
struct Episode {
  Rng rng;
  int64_t length = 0;
  double episode_return = 0;

  /// Steps an environment, enforces its time limit, and resets it if that ends the episode. `next` gets where
  /// the action led, and `observation` what to act on after that. `note` sees the step before any reset.
  PULLBACK_CALLS_EITHER_SIDE
  template <class Environment, class Note>
  PULLBACK_SHARED void advance(Environment& environment, In action, int64_t max_steps, Out next,
                               Out observation, const Note& note) {
    Step step = environment.step(action, rng, next);
    ++length;
    episode_return += step.reward;
    step.truncated = !step.terminated && (step.truncated || (max_steps > 0 && length >= max_steps));
    note(step);
    if (step.terminated || step.truncated) return begin(environment, observation);
    for (int64_t i = 0; i < next.size(); ++i) observation.begin()[i] = next.begin()[i];
  }

  PULLBACK_CALLS_EITHER_SIDE
  template <class Environment>
  PULLBACK_SHARED void begin(Environment& environment, Out observation) {
    *this = {rng};
    environment.reset(rng, observation);
  }
};

}  // namespace pullback
