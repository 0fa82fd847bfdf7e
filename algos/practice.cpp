#include <pullback/algos/practice.h>

namespace pullback {

Play::Play(Agent& agent, Envs& envs)
    : agent_(agent), envs_(envs), compiled_step_([this] { step(); }, {.name = "play.step"}) {}

int64_t Play::collect() {
  int64_t steps = envs_.is_resident() ? agent_.steps_until_ready() : 0;
  if (steps > 0) {
    envs_.device().pipeline([&] {
      for (int64_t i = 0; i < steps; ++i) compiled_step_();
    });
  } else {
    for (steps = 0; steps == 0 || !agent_.ready(); ++steps) step();
  }
  return steps * envs_.spec().count;
}

void Play::use_threads(ThreadPool* pool) {
  envs_.use_threads(pool);
  agent_.use_threads(pool);
}

detail::Showcase Play::showcase() const { return {envs_.spare(), {{agent_.policy()}}}; }

}  // namespace pullback
