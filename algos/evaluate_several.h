#pragma once

#include <pullback/algos/evaluate.h>

namespace pullback {

/// How much may be played.
struct EpisodeBudget {
  int64_t episodes = 10;  ///< For each policy
  uint64_t seed = 0;
  int64_t steps = INT64_MAX;  ///< Of all environments together
  int64_t usual_length = 1;   ///< What to expect of an episode, until a longer one is seen
};

/// Scores policies side by side in one batch, whose own episodes are given up. They take turns, and an
/// episode begins only if it is likely to end within the budget. A policy with one that does not gets no
/// score, which would favour its short ones; that is an evaluation of 0 episodes.
std::vector<Evaluation> evaluate_several(const std::vector<Policy>& policies, Envs& envs,
                                         const EpisodeBudget& budget);

}  // namespace pullback
