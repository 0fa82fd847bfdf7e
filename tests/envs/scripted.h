#pragma once

#include <functional>

#include <pullback/envs/envs.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {

/// Observes how many steps its episode has taken, and earns 1 for each. The script may then change either.
struct Scripted {
  using Script = std::function<void(int count, Out observation, Step& step)>;

  int64_t limit = 0;
  Script script{};
  int count = 0;

  Spec spec() const { return {.observation = Box(1), .action = Box(1, -1, 1), .max_steps = limit}; }
  void reset(Rng&, Out observation) { observation[0] = static_cast<float>(count = 0); }
  Step step(In, Rng&, Out observation) {
    observation[0] = static_cast<float>(++count);
    Step result{.reward = 1};
    if (script) script(count, observation, result);
    return result;
  }
};

inline Envs scripted(int64_t limit, const Scripted::Script& script = {}, int64_t count = 1) {
  return envs([&] { return Scripted{limit, script}; }, count, {.device = device()});
}

}  // namespace pullback::test
