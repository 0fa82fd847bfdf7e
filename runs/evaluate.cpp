#include <utility>

#include <pullback/engine/compile.h>
#include <pullback/runs/evaluate.h>

namespace pullback {
namespace {

Evaluation play_episodes(const EvaluateOptions& options, const Actor& actor, Envs& envs) {
  if (options.episodes < 1) fail<InputError>("episodes must be at least 1, but is ", options.episodes);
  struct Lane {
    int64_t episode = 0, steps = 0;
    double earned = 0, discount = 1;
  };
  const int64_t count = envs.spec().count;
  std::vector<Lane> lanes(count);
  std::vector<TaskAssignment> assignments;
  const auto begin = [&](int64_t lane, int64_t episode) {
    lanes[lane] = {episode};
    if (options.task && episode < options.episodes) assignments.push_back({lane, options.task(episode)});
  };
  for (int64_t i = 0; i < count; ++i) begin(i, i);
  if (options.task) envs.start_tasks(std::exchange(assignments, {}), options.seed);

  Compiled<Tensor(Tensor)> act(actor, {.name = "evaluate.act"});
  Evaluation result;
  double squared_deviations = 0, steps = 0, discounted = 0, mastered = 0;
  while (result.episodes < options.episodes) {
    if (!assignments.empty()) envs.start_tasks(std::exchange(assignments, {}));
    const Outcome& outcome = envs.step(act(envs.observations()));
    const Tensor on_host[] = {outcome.rewards.to({}), outcome.terminated.to({}), outcome.truncated.to({})};
    const auto rewards = on_host[0].data<float>();
    const auto terminated = on_host[1].data<bool>(), truncated = on_host[2].data<bool>();
    for (int64_t i = 0; i < count; ++i) {
      Lane& lane = lanes[i];
      if (lane.episode >= options.episodes) continue;
      lane.earned += rewards[i];
      discounted += lane.discount * rewards[i];
      lane.discount *= options.gamma.value_or(1);
      ++steps;
      if (!terminated[i] && !truncated[i]) {
        if (++lane.steps < options.max_steps) continue;
        fail<InputError>(
            "an episode has not ended after ", lane.steps,
            " steps; give the environment a limit, such as Gymnasium's TimeLimit, or raise max_steps");
      }
      const double gap = lane.earned - result.mean_return;  // Welford's update
      result.mean_return += gap / static_cast<double>(++result.episodes);
      squared_deviations += gap * (lane.earned - result.mean_return);
      if (options.mastery_return && lane.earned > *options.mastery_return) ++mastered;
      begin(i, lane.episode + count);
    }
  }
  const auto episodes = static_cast<double>(options.episodes);
  result.return_std = std::sqrt(squared_deviations / episodes);
  result.mean_length = steps / episodes;
  if (options.gamma) result.details.add("discounted_return", tensor(discounted / episodes));
  if (options.mastery_return) result.details.add("mastered_share", tensor(mastered / episodes));
  return result;
}

}  // namespace

Tensors Evaluation::by_name() const {
  Tensors all{{"mean_return", tensor(mean_return)},
              {"episodes", tensor(episodes)},
              {"return_std", tensor(return_std)},
              {"mean_length", tensor(mean_length)}};
  all.add_all(details);
  return all;
}

Evaluation evaluate(const Policy& policy, Envs envs, int64_t episodes) {
  if (!envs.device().is_host()) fail<InputError>("evaluate: the environments must be on the cpu");
  if (!envs.is_fresh())
    fail<InputError>("evaluate: these environments are partway through episodes; make new ones");
  return play_episodes({episodes}, policy, envs);
}

Evaluation evaluate(const Actor& actor, const EnvironmentType& environment, const EvaluateOptions& options) {
  Envs envs = environment.make(std::min(std::max<int64_t>(options.episodes, 1), options.envs),
                               {.seed = options.seed});
  return play_episodes(options, actor, envs);
}

Evaluation detail::evaluate_in(Envs& envs, const Actor& actor, const EvaluateOptions& options) {
  return play_episodes(options, actor, envs);
}

}  // namespace pullback
