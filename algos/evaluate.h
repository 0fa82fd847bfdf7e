#pragma once

#include <cmath>

#include <pullback/algos/policy.h>
#include <pullback/envs/envs.h>

namespace pullback {

/// What to play, and what to measure beside the return.
struct EvaluateOptions {
  static constexpr int64_t kUsualMaxSteps = 1'000'000;

  int64_t episodes = 100;
  uint64_t seed = 0;
  std::function<Task(int64_t episode)> task{};
  std::optional<double> gamma{};           ///< Adds "discounted_return" to the details
  std::optional<double> mastery_return{};  ///< Adds "mastered_share": the episodes that earn more
  /// An episode that is still going after this many steps is an `InputError`, because it may never end.
  int64_t max_steps = kUsualMaxSteps;
  int64_t envs = 64;  ///< The most that are made, and play at once
};

/// The means over the episodes that were played.
struct Evaluation {
  int64_t episodes = 0;
  double mean_return = 0, return_std = 0, mean_length = 0;  ///< Returns are undiscounted
  Tensors details{};  ///< What else an algorithm measures, as float64 numbers or vectors

  /// All of these, under the keys of `pullback eval --json`.
  Tensors by_name() const;
};

/// Plays `episodes` episodes on fresh environments. Each environment plays a fixed share of them, so that
/// short episodes are not favoured.
Evaluation evaluate(const Policy& policy, Envs envs, int64_t episodes);
/// The same, on a batch that it makes itself.
Evaluation evaluate(const Policy& policy, const EnvironmentType& environment,
                    const EvaluateOptions& options = {});
/// The same for any function from a batch of observations to actions, such as one that samples.
Evaluation evaluate(const std::function<Tensor(const Tensor&)>& choose, const EnvironmentType& environment,
                    const EvaluateOptions& options = {});

namespace detail {
/// The statistics of the episodes so far, by Welford's method.
class Tally {
 public:
  void add(double earned, int64_t steps) {
    const double gap = earned - mean_;
    mean_ += gap / static_cast<double>(++episodes_);
    squared_deviations_ += gap * (earned - mean_);
    steps_ += static_cast<double>(steps);
  }
  int64_t episodes() const { return episodes_; }
  Evaluation result() const {
    const auto count = static_cast<double>(std::max<int64_t>(episodes_, 1));
    return {episodes_, mean_, std::sqrt(squared_deviations_ / count), steps_ / count};
  }

 private:
  int64_t episodes_ = 0;
  double mean_ = 0, squared_deviations_ = 0, steps_ = 0;
};

/// The same for a function that updates so many floats of state for each observation.
using ChooseWithState = std::function<Tensor(const Tensor& observations, std::span<float> states)>;
Evaluation evaluate_with_state(const ChooseWithState& choose, int64_t state_size,
                               const EnvironmentType& environment, const EvaluateOptions& options);
/// The same in environments that are in use, whose episodes give way to those of the options' tasks.
Evaluation evaluate_in(Envs& envs, const Policy& policy, const EvaluateOptions& options);
}  // namespace detail

}  // namespace pullback
