#pragma once

#include <pullback/algos/policy.h>
#include <pullback/envs/envs.h>

namespace pullback {

struct Evaluation {
  int64_t episodes = 0;
  double mean_return = 0, return_std = 0, mean_length = 0;  ///< Returns are undiscounted
  Tensors details{};  ///< What else an algorithm measures, as float64 numbers or vectors
};

/// Plays `episodes` episodes on fresh environments. Each environment plays a fixed share of them, so that
/// short episodes are not favoured.
Evaluation evaluate(const Policy& policy, Envs envs, int64_t episodes);

}  // namespace pullback
