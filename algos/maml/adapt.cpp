#include <pullback/algos/maml.h>
#include <pullback/algos/maml/crew.h>
#include <pullback/algos/maml/derived.h>
#include <pullback/engine/support/counts.h>
#include <pullback/engine/support/stream_key.h>

// What a meta-learner does after training.
namespace pullback {

Adaptation Maml::adapt(const Task& task, const AdaptOptions& how) const {
  const TaskWorker::Experience seen =
      crew_->borrow(episodes_for_testing(options_))
          ->adapt(frozen(weights_), task, how.steps.value_or(test_steps(options_)), how.seed,
                  stop_gradient(usual_return_), how.measure);
  return {policy_with(seen.weights), seen.returns};
}

AdaptationCurve Maml::adaptation_curve(int64_t tasks, int64_t steps, uint64_t seed) const {
  const std::vector<Task> unseen = tasks_.held_out(tasks, seed);
  const Tensors weights = frozen(weights_);
  const Tensor usual_return = stop_gradient(usual_return_);
  const int64_t episodes = episodes_for_testing(options_);
  const Tensors means = crew_->mean(tasks, episodes, {team().threads}, [&](TaskWorker& worker, int64_t task) {
    const TaskWorker::Experience seen =
        worker.adapt(weights, unseen[task], steps, stream_key(seed, "test", task), usual_return);
    const Tensor returns = tensor(seen.returns);
    return Tensors{
        {"returns", returns}, {"squares", square(returns)}, {"lengths", tensor(seen.steps) / episodes}};
  });
  const Tensor deviations = sqrt(relu(means["squares"] - square(means["returns"])));
  return {means["returns"].to_vector<double>(), deviations.to_vector<double>(),
          means["lengths"].to_vector<double>()};
}

detail::Showcase Maml::showcase() const {
  constexpr int64_t kFewestTasks = 4, kMostTasks = 40, kTrainedPerShown = 500;
  const uint64_t seed = stream_key(options_.seed, "showcase");
  const int64_t trained = as_count(iterations_.item()) * options_.tasks;
  detail::Showcase shown{.adapted_tasks = std::clamp(trained / kTrainedPerShown, kFewestTasks, kMostTasks)};
  shown.adaptation = adaptation_curve(shown.adapted_tasks, test_steps(options_), seed);
  if (!crew_->borrow(episodes_for_testing(options_))->can_draw()) return shown;
  for (const Task& task : tasks_.held_out(kFewestTasks, seed))
    shown.performances.push_back(
        {adapt(task, {options_.inner_steps, seed, /*measure=*/false}).policy, task, policy()});
  crew_->dismiss();
  shown.stage = environment_.make_one();
  return shown;
}

}  // namespace pullback
