#pragma once

#include <pullback/algos/maml.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {

/// Walk along a line towards a goal. An episode may end after any step, by chance.
struct Line {
  Space action = Box(1, -1, 1);
  double chance_of_ending = 0.15;
  double position = 0, goal = 0;

  Spec spec() const {
    return {.observation = Box(2), .action = action, .max_steps = 5, .task = Box(1, -1, 1)};
  }
  void set_task(In task) { goal = task[0]; }
  void reset(Rng& rng, Out observation) {
    observation[0] = static_cast<float>(position = rng.uniform(-0.1, 0.1));
    observation[1] = 1;
  }
  Step step(In move, Rng& rng, Out observation) {
    position += 0.4 * (action.is_discrete() ? move[0] - 1 : move[0]);
    observation[0] = static_cast<float>(position);
    observation[1] = 1;
    return {-std::abs(position - goal), rng.uniform() < chance_of_ending};
  }
};

inline EnvironmentType lines(const Line& line = {}) {
  return environment([=] { return line; });
}

inline MamlOptions small(MamlOptions options = {}) {
  options.hidden = {6};
  options.tasks = 3;
  options.episodes = 8;
  options.device = device();
  return options;
}

inline void iterate(Maml& maml, int iterations) {
  for (int i = 0; i < iterations; ++i) {
    maml.collect(Collector::kUnlimited);
    maml.update();
  }
}

}  // namespace pullback::test
