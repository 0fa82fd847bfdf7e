#include <algorithm>

#include <pullback/algos/algorithm.h>

namespace pullback {

std::vector<Loss> Algorithm::collect_losses() {
  while (!collect(Collector::kUnlimited).is_ready) {
  }
  return learner_.losses();
}

Adaptation Algorithm::adapt(const Task& /*task*/, const AdaptOptions& /*how*/) const {
  fail<InputError>("this algorithm does not adapt to a task; only a meta-learner does");
}

void Algorithm::warn(const std::string& warning) {
  if (std::ranges::count(warnings_, warning) == 0) warnings_.push_back(warning);
}

Play::Play(Agent& agent, Envs& envs, Actor& actor)
    : Algorithm(agent, {envs.spec().ranks,
                        {{"envs", text(envs.spec().count)},
                         {"envs_seed", text(envs.seed())},
                         {"resets_in_a_step_of_its_own", envs.spec().has_idle_steps ? "true" : "false"}}}),
      agent_(agent),
      envs_(envs),
      collector_(envs, actor) {}

Collected Play::collect(int64_t most_steps) {
  Collected collected = collector_.collect(most_steps);
  if (collected.is_ready) collected.episodes = envs_.take_episodes();
  return collected;
}

Tensors Play::save() const {
  Tensors all = envs_.save();
  all.add_all(agent_.save_rest(), "rest.");
  return all;
}

bool Play::restore(const Tensors& saved) {
  agent_.restore_rest(saved.under("rest."));
  const bool continues = envs_.restore(saved);
  if (!continues) agent_.restart_episodes();
  if (continues && envs_.has_lost_state()) {
    warn(
        "resuming played the episodes in progress again, but that did not bring back all of the "
        "environment's "
        "members; if it keeps something from one episode to the next, give it save and load, or set "
        ".resume = Resume::bytes in its spec");
  }
  return continues;
}

}  // namespace pullback
