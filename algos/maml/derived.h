#pragma once

#include <algorithm>

#include <pullback/algos/maml/options.h>
#include <pullback/envs/environment.h>

// What follows from MAML's options.
namespace pullback {

inline constexpr const char* kEstimatorNames[] = {"first_order", "original", "lvc", "dice", "emaml"};
inline constexpr const char* kInnerLossNames[] = {"policy_gradient", "ppo"};
inline constexpr const char* kOuterStepNames[] = {"promp", "trpo"};

/// Returns the spec, or throws `InputError` if MAML cannot train on it with these options.
Spec within_limits(const Spec& spec, const MamlOptions& options);

/// How many steps to adapt for after training, unless told otherwise.
inline int64_t test_steps(const MamlOptions& options) { return std::max<int64_t>(options.inner_steps, 3); }

inline int64_t episodes_for_testing(const MamlOptions& options) {
  return options.test_episodes > 0 ? options.test_episodes : options.episodes;
}

inline bool revisits_batches(const MamlOptions& options) {
  return options.outer == OuterStep::trpo || options.epochs > 1;
}

}  // namespace pullback
