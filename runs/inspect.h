#pragma once

#include <filesystem>

#include <pullback/algos/practice.h>
#include <pullback/autodiff/gradcheck.h>

// Runs `gradcheck` and `explain` on the library's ops, and on any learner's own losses.
namespace pullback {

struct CheckedCase {
  std::string name;
  Gradcheck result;
};

/// Checks every primitive and composed function, eager and compiled.
std::vector<CheckedCase> gradcheck_ops(int order, Device device = {});

/// Collects data and updates once, so that ratios and clips are in play. It then checks each term of each
/// loss on that data: against differences, and compiled in the weights' own type against eager float64.
std::vector<CheckedCase> gradcheck(Practice& practice, int order);

struct ExplainedLoss {
  std::string name;
  Explanation explanation;
  std::string
      plan{};  ///< The program for the loss's gradient, as traced and after each of the compiler's passes
};

struct ExplainOptions {
  /// Updates on the data first, as if this were an update's last minibatch and not its first.
  bool updated = false;
  bool plan = false;
};

/// Collects data, and explains each loss on it.
std::vector<ExplainedLoss> explain(Practice& practice, const ExplainOptions& options = {});
/// The same from where a run's checkpoint left off. Nothing in the folder changes.
std::vector<ExplainedLoss> explain_run(const std::filesystem::path& folder,
                                       const ExplainOptions& options = {}, Device device = {});

}  // namespace pullback
