#pragma once

#include <pullback/algos/host_loop.h>

namespace pullback::test {

/// Two environments of a host's own, each with one observation and one action.
inline BatchSpec hosted_spec() { return {{Box(1), Box(1, -1, 1)}, 2}; }

/// Trains on them. Each action moves its observation, and being near 0 is rewarded.
inline void play_hosted(Agent& agent, int steps, Device device = {}) {
  HostLoop loop(agent, hosted_spec(), device);
  std::array<float, 2> positions{1, -1}, actions{};
  for (int step = 0; step < steps; ++step) {
    loop.act(positions, actions);
    std::array<Step, 2> outcomes;
    for (int i = 0; i < 2; ++i) {
      positions[i] = 0.9F * positions[i] + actions[i];
      outcomes[i].reward = -std::abs(positions[i]);
    }
    loop.observe(outcomes, positions);
    if (loop.ready()) loop.update();
  }
}

}  // namespace pullback::test
