#pragma once

#include <pullback/runs/inspect.h>
#include <pullback/runs/train.h>

namespace pullback::report {

/// Gathers what one run has to show. A report must never cost a run, so each failure becomes a note, and only
/// an interruption is thrown.
class Reporter {
 public:
  explicit Reporter(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// Explains the learner's losses on the data of its next update.
  void inspect(Learner& learner);
  /// Takes explanations that were made in some other way.
  void inspect(const std::function<std::vector<ExplainedLoss>()>& explain_all);

  /// What the page takes. Without an algorithm, there is only how far the run came, and its warnings.
  std::string details(Algorithm* algorithm, const Progress& progress);
  /// Writes the run's own report.
  void write(Algorithm* algorithm, const Progress& progress);
  /// The same with only the metrics and the warnings, for a later report to complete.
  void write_unfinished(const Progress& progress);
  /// Whether that already shows the run after this many steps.
  bool is_written(int64_t steps) const;

  /// What had to be left out, and why.
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  void attempt(const char* failure, const std::function<void()>& f);

  std::filesystem::path folder_;
  std::vector<ExplainedLoss> losses_;
  bool is_inspected_ = false, is_unfinished_ = false;
  std::vector<std::string> notes_;
};

}  // namespace pullback::report
