#include <pullback/algos/practice.h>

namespace pullback {

Play::Play(Agent& agent, Envs& envs)
    : agent_(agent), envs_(envs), compiled_step_([this] { step(); }, {.name = "play.step"}) {}

Stretch Play::collect_some(int64_t most_steps, bool /*begins_iteration*/) {
  const int64_t left = envs_.is_resident() ? agent_.steps_until_ready() : 0;
  int64_t steps = std::min(left, most_steps);
  bool is_ready = left > 0 && steps == left;
  if (steps > 0) {
    envs_.device().pipeline([&] {
      for (int64_t i = 0; i < steps; ++i) compiled_step_();
    });
  } else {
    for (; steps < most_steps && !is_ready; ++steps) {
      step();
      is_ready = agent_.ready();
    }
  }
  return {steps * envs_.spec().count, is_ready};
}

void Play::use_threads(ThreadPool* pool) {
  envs_.use_threads(pool);
  agent_.use_threads(pool);
}

std::vector<std::string> Play::current_warnings() const {
  if (!has_lost_state_) return {};
  return {
      "resuming played the episodes in progress again, but that did not bring back all of the environment's "
      "members; if it keeps something from one episode to the next, give it save and load, or set "
      ".resume = Resume::bytes in its spec"};
}

detail::Showcase Play::showcase() const { return {envs_.lend_one_to_draw(), {{agent_.policy()}}}; }

Settings Play::practice_settings() const {
  return {{"envs", text(envs_.spec().count)}, {"envs_seed", text(envs_.seed())}};
}

bool Play::restore(const Tensors& saved) {
  const bool continues = envs_.restore(saved);
  has_lost_state_ = continues && envs_.has_lost_state();
  return continues;
}

}  // namespace pullback
