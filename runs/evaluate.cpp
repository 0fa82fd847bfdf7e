#include <utility>

#include <pullback/engine/compile.h>
#include <pullback/runs/evaluate.h>

namespace pullback {
namespace {

Evaluation sit(const Exam& exam, const Actor& actor, Envs envs) {
  if (exam.episodes < 1) fail<InputError>("episodes must be at least 1, but is ", exam.episodes);
  struct Lane {
    int64_t episode = 0;
    double earned = 0, discount = 1;
  };
  const int64_t count = envs.spec().count;
  std::vector<Lane> lanes(count);
  std::vector<TaskAssignment> assignments;
  const auto begin = [&](int64_t lane, int64_t episode) {
    lanes[lane] = {episode};
    if (exam.task && episode < exam.episodes) assignments.push_back({lane, exam.task(episode)});
  };
  for (int64_t i = 0; i < count; ++i) begin(i, i);

  Compiled<Tensor(Tensor)> act(actor, {.name = "evaluate.act"});
  Evaluation result;
  double squared_deviations = 0, steps = 0, discounted = 0, mastered = 0;
  while (result.episodes < exam.episodes) {
    if (!assignments.empty()) envs.start_tasks(std::exchange(assignments, {}));
    const Outcome& outcome = envs.step(act(envs.observations()));
    const auto rewards = outcome.rewards.data<float>();
    const auto terminated = outcome.terminated.data<bool>(), truncated = outcome.truncated.data<bool>();
    for (int64_t i = 0; i < count; ++i) {
      Lane& lane = lanes[i];
      if (lane.episode >= exam.episodes) continue;
      lane.earned += rewards[i];
      discounted += lane.discount * rewards[i];
      lane.discount *= exam.gamma.value_or(1);
      ++steps;
      if (!terminated[i] && !truncated[i]) continue;
      const double gap = lane.earned - result.mean_return;  // Welford's update
      result.mean_return += gap / static_cast<double>(++result.episodes);
      squared_deviations += gap * (lane.earned - result.mean_return);
      if (exam.mastery_return && lane.earned > *exam.mastery_return) ++mastered;
      begin(i, lane.episode + count);
    }
  }
  const auto episodes = static_cast<double>(exam.episodes);
  result.return_std = std::sqrt(squared_deviations / episodes);
  result.mean_length = steps / episodes;
  if (exam.gamma) result.details.add("discounted_return", tensor(discounted / episodes));
  if (exam.mastery_return) result.details.add("share_mastered", tensor(mastered / episodes));
  return result;
}

}  // namespace

Evaluation evaluate(const Policy& policy, Envs envs, int64_t episodes) {
  if (!envs.device().is_host()) fail<InputError>("evaluate: the environments must be on the cpu");
  if (!envs.is_fresh())
    fail<InputError>("evaluate: these environments are partway through episodes; make new ones");
  return sit({episodes}, policy, std::move(envs));
}

Evaluation evaluate(const Actor& actor, const EnvironmentType& environment, const Exam& exam) {
  constexpr int64_t kWidestBatch = 64;
  return sit(exam, actor,
             environment.make(std::clamp<int64_t>(exam.episodes, 1, kWidestBatch), {.seed = exam.seed}));
}

}  // namespace pullback
