// What a meta-learner does after training.
#include <pullback/algos/maml.h>
#include <pullback/algos/maml/derived.h>
#include <pullback/algos/maml/inner_loop.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/support/counts.h>
#include <pullback/engine/support/stream_key.h>

namespace pullback {

Adaptation Maml::adapt(const Task& task, const AdaptOptions& how) const {
  InnerLoop::Experience seen;
  mean_over_tasks(1, episodes_for_testing(options_), {}, [&](InnerLoop& loop, int64_t) {
    seen = loop.adapt(meta_policy(), task, how.steps.value_or(test_steps(options_)), how.seed, how.measure);
    return Tensors();
  });
  return {policy_with(seen.policy.weights), seen.returns};
}

AdaptationCurve Maml::adaptation_curve(int64_t tasks, int64_t steps, uint64_t seed) const {
  const std::vector<Task> unseen = tasks_.held_out(tasks, seed);
  const MetaPolicy start = meta_policy();
  const int64_t episodes = episodes_for_testing(options_);
  const Tensors means = mean_over_tasks(tasks, episodes, {}, [&](InnerLoop& loop, int64_t task) {
    const InnerLoop::Experience seen = loop.adapt(start, unseen[task], steps, stream_key(seed, "test", task));
    const Tensor returns = tensor(seen.returns);
    return Tensors{
        {"returns", returns}, {"squares", square(returns)}, {"lengths", tensor(seen.steps) / episodes}};
  });
  const Tensor deviations = sqrt(relu(means["squares"] - square(means["returns"])));
  return {means["returns"].to_vector<double>(), deviations.to_vector<double>(),
          means["lengths"].to_vector<double>()};
}

Tensors Maml::summary() const {
  constexpr int64_t kFewestTasks = 4, kMostTasks = 40, kTrainedPerTested = 500;
  const uint64_t seed = stream_key(options_.seed, "summary");
  const int64_t tasks =
      std::clamp(as_count(iterations_.item()) * options_.tasks / kTrainedPerTested, kFewestTasks, kMostTasks);
  const AdaptationCurve curve = adaptation_curve(tasks, test_steps(options_), seed);
  std::vector<Tensor> examples;
  for (const Task& task : tasks_.held_out(kFewestTasks, seed))
    examples.push_back(cast(tensor(task), DType::float64));
  return {{"test_tasks", stack(examples, 0)},
          {"adaptation.steps", tensor(static_cast<double>(options_.inner_steps))},
          {"adaptation.tasks", tensor(static_cast<double>(tasks))},
          {"adaptation.mean", tensor(curve.returns)},
          {"adaptation.deviation", tensor(curve.return_stds)}};
}

}  // namespace pullback
