#pragma once

#include <pullback/algos/policy.h>
#include <pullback/envs/envs.h>

namespace pullback {

/// Each has an entry before adapting, and one after each step.
struct AdaptationCurve {
  std::vector<double> returns, return_stds;  ///< The mean and the standard deviation over tasks
  std::vector<double> lengths;               ///< Of an episode, on average
};

/// Where a teacher leads its student. Each has an entry for each element of a task.
struct TaskTarget {
  std::vector<double> low, high, mean, std;
};

namespace detail {

/// What a learner has to show in a report, beside its metrics.
struct Showcase {
  struct Performance {
    Policy policy;
    Task task{};                        ///< If it is empty, the environment keeps its own
    std::optional<Policy> unadapted{};  ///< The policy before it adapted to the task
  };

  /// An environment that can draw itself and has no part in training, or null.
  std::shared_ptr<AnyEnvironment> stage{};
  std::vector<Performance> performances{};
  std::optional<AdaptationCurve> adaptation{};
  int64_t adapted_tasks = 0;  ///< How many that curve is the mean of
  std::optional<TaskTarget> target{};
};

}  // namespace detail

}  // namespace pullback
