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
  /// Any other environment may be scarce, as a machine or a licence is, so no more are opened than training
  /// has.
  bool is_built_in = true;
};

/// One algorithm's options, and the ways to train and to score with them.
class Recipe {
 public:
  virtual ~Recipe() = default;
  virtual std::vector<Option> declare() = 0;
  /// The result owns its learner and its environments.
  virtual std::unique_ptr<Practice> build(const RunContext& context) const = 0;
  /// Scores the run in `folder`.
  virtual Evaluation evaluate(const std::filesystem::path& folder, const RunContext& context,
                              int64_t episodes) const = 0;
};

}  // namespace pullback
