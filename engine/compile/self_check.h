#pragma once

#include <functional>
#include <optional>

#include <pullback/engine/variable.h>

namespace pullback::compiler {

/// Runs one form of a plan. It returns the results, or nothing if a check failed.
using TrialRun = std::function<std::optional<std::vector<Tensor>>()>;

struct Verdict {
  bool is_known;        ///< Not if the plain form failed
  std::string fault{};  ///< What differed, if anything
};

/// Runs both from the same values of the variables, which it then restores. It looks for a wrong kernel, and
/// lets rounding pass even where a plan amplifies it.
Verdict compare_runs(const std::vector<Variable>& written, const TrialRun& plain, const TrialRun& fast);

}  // namespace pullback::compiler
