#include <pullback/engine/compile.h>
#include <pullback/runs/evaluate.h>

namespace pullback {

Evaluation evaluate(const Policy& policy, Envs envs, int64_t episodes) {
  if (!envs.device().is_host()) fail<InputError>("evaluate: the environments must be on the cpu");
  if (!envs.is_fresh())
    fail<InputError>("evaluate: these environments are partway through episodes; make new ones");
  if (episodes < 1) fail<InputError>("episodes must be at least 1, but is ", episodes);
  struct Lane {
    int64_t to_play = 0;
    double earned = 0;
  };
  const int64_t count = envs.spec().count;
  std::vector<Lane> lanes(count);
  for (int64_t i = 0; i < count; ++i) lanes[i].to_play = episodes / count + (i < episodes % count ? 1 : 0);

  auto act = compile([&](const Tensor& observations) { return policy(observations); });
  Evaluation result;
  double squared_deviations = 0, steps = 0;
  while (result.episodes < episodes) {
    const Outcome& outcome = envs.step(act(envs.observations()));
    const auto rewards = outcome.rewards.data<float>();
    const auto terminated = outcome.terminated.data<bool>(), truncated = outcome.truncated.data<bool>();
    for (int64_t i = 0; i < count; ++i) {
      Lane& lane = lanes[i];
      if (lane.to_play == 0) continue;
      lane.earned += rewards[i];
      ++steps;
      if (!terminated[i] && !truncated[i]) continue;
      const double gap = lane.earned - result.mean_return;  // Welford's update
      result.mean_return += gap / static_cast<double>(++result.episodes);
      squared_deviations += gap * (lane.earned - result.mean_return);
      lane = {lane.to_play - 1};
    }
  }
  result.return_std = std::sqrt(squared_deviations / static_cast<double>(episodes));
  result.mean_length = steps / static_cast<double>(episodes);
  return result;
}

}  // namespace pullback
