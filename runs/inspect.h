#pragma once

#include <pullback/algos/algorithm.h>
#include <pullback/autodiff/gradcheck.h>

// Runs `gradcheck` and `explain` on any learner's own losses.
namespace pullback {

/// The check of one term of a loss.
struct CheckedCase {
  std::string name;
  Gradcheck result;
};

/// Collects data and updates once, so that ratios and clips are in play. It then checks each term of each
/// loss on that data.
std::vector<CheckedCase> gradcheck(Algorithm& algorithm, const GradcheckOptions& options = {});

/// Where the gradients of one of a learner's losses go.
struct ExplainedLoss {
  std::string name;
  Explanation explanation;
  std::string
      plan{};  ///< The program for the loss's gradient, as traced and after each of the compiler's passes
};

/// Follows its terms to its weights, and through time.
Explanation explain(const Loss& loss);

/// At which moment to explain, and how fully.
struct ExplainOptions {
  /// Updates on the data first, as if this were an update's last minibatch and not its first.
  bool updated = false;
  bool plan = false;    ///< Whether to fill in `ExplainedLoss::plan`
  double progress = 0;  ///< What its schedules are told
};

/// Collects data, and explains each loss on it.
std::vector<ExplainedLoss> explain(Algorithm& algorithm, const ExplainOptions& options = {});

}  // namespace pullback
