#include <pullback/algos/collect.h>
#include <pullback/engine/support/interrupt.h>

namespace pullback {

Collector::Collector(Envs& envs, Actor& actor)
    : envs_(envs),
      actor_(actor),
      resident_step_([this] { actor_.observe(envs_.step(actor_.act(envs_.observations()))); },
                     {.name = "collect.step"}) {}

Collected Collector::collect(int64_t most_steps) {
  const int64_t count = envs_.spec().count, left = envs_.is_resident() ? actor_.steps_until_ready() : 0;
  if (left > 0) {
    constexpr int64_t kFewestSteps = 256;  // A device takes too little over fewer for a pause to be worth it.
    const int64_t steps = std::min(left, std::max(most_steps, kFewestSteps));
    envs_.device().pipeline([&] { resident_step_.repeat(steps); });
    return {steps * count, steps == left};
  }
  Collected collected;
  for (; most_steps > 0 && !collected.is_ready; --most_steps) {
    const Tensor actions = actor_.act(envs_.observations());
    const Outcome* outcome = nullptr;
    try {
      outcome = &envs_.step(actions);
    } catch (...) {
      if (is_interrupted()) return collected;
      throw;
    }
    actor_.observe(*outcome);
    collected = {collected.steps + count, actor_.ready()};
  }
  return collected;
}

}  // namespace pullback
