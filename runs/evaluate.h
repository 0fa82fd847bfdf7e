#pragma once

#include <pullback/algos/policy.h>
#include <pullback/envs/envs.h>

namespace pullback {

/// Actions for a batch of observations. It is compiled, so it may draw from a `Generator`.
using Actor = std::function<Tensor(const Tensor& observations)>;

/// What to play, and what to measure beside the return.
struct Exam {
  int64_t episodes = 1;
  uint64_t seed = 0;
  std::function<Task(int64_t episode)> task{};
  std::optional<double> gamma{};           ///< Adds "discounted_return" to the details
  std::optional<double> mastery_return{};  ///< Adds "share_mastered": the episodes that earn more
};

struct Evaluation {
  int64_t episodes = 0;
  double mean_return = 0, return_std = 0, mean_length = 0;  ///< Returns are undiscounted
  Tensors details{};  ///< What else an algorithm measures, as float64 numbers or vectors
};

/// Plays `episodes` episodes on fresh environments. Each environment plays a fixed share of them, so that
/// short episodes are not favoured.
Evaluation evaluate(const Policy& policy, Envs envs, int64_t episodes);
/// The same, on a batch that it makes itself.
Evaluation evaluate(const Actor& actor, const EnvironmentType& environment, const Exam& exam);

}  // namespace pullback
