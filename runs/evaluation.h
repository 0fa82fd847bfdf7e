#pragma once

#include <pullback/algos/evaluate.h>
#include <pullback/runs/files/metrics_file.h>
#include <pullback/runs/train.h>

namespace pullback {

/// Scores a run's policies on episodes of their own, for evaluation.csv. Training's environments are never
/// disturbed: either it has others, or it keeps the weights until training has ended. Every rank has one.
class RunEvaluation {
 public:
  /// Both must outlive this. `steps` are those of the checkpoint.
  RunEvaluation(Algorithm& algorithm, const TrainOptions& options, std::filesystem::path folder,
                int64_t steps);

  /// Whether it scores policies at once.
  static bool is_live(const EvaluationOptions& options) { return options.every > 0 || options.stop_return; }

  /// Call it for each row of metrics. It returns any new score.
  std::optional<double> note_row(int64_t earlier_steps, int64_t steps);
  /// Call it before each checkpoint, once the best policy has been written.
  void save(bool is_finished);
  /// Call it after the last. It scores the weights that were kept, and lets those overrule the best policy.
  void finish();

 private:
  void record(int64_t steps, const Evaluation& score);

  Algorithm& algorithm_;
  const TrainOptions& options_;
  std::filesystem::path folder_;
  bool writes_, has_changed_ = false;
  int64_t interval_;
  std::optional<Envs> envs_;
  std::optional<MetricsFile> file_;
  std::map<int64_t, Tensors> unscored_;  ///< What had been learned, by step
};

}  // namespace pullback
