#pragma once

#include <filesystem>

#include <pullback/algos/parts/option.h>
#include <pullback/algos/practice.h>
#include <pullback/runs/evaluate.h>

namespace pullback {

/// What a run gives its algorithm.
struct RunContext {
  EnvironmentType environment;
  uint64_t seed = 0;
  Device device{};
  ThreadPool* threads = nullptr;
  int64_t concurrent_runs = 1;  ///< How many like it share the memory
  Ranks ranks{};
  int64_t max_steps = EvaluateOptions::kUsualMaxSteps;  ///< Of an episode that is played for a score
};

/// One algorithm's options, and the ways to train and to score with them.
class Recipe {
 public:
  virtual ~Recipe() = default;
  virtual std::vector<Option> declare() = 0;
  /// The result owns its learner and its environments.
  virtual std::unique_ptr<Practice> build(const RunContext& context) const = 0;
  /// Scores the run in `folder`. Unless an algorithm knows better, that is by its deterministic policy.
  virtual Evaluation evaluate(const std::filesystem::path& folder, const RunContext& context,
                              int64_t episodes) const {
    return pullback::evaluate(Policy::load(folder), context.environment,
                              {.episodes = episodes, .seed = context.seed, .max_steps = context.max_steps});
  }
};

}  // namespace pullback
