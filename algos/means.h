#pragma once

#include <pullback/algos/learner.h>
#include <pullback/engine/compile.h>

namespace pullback {

/// Averages metrics where they are computed, inside compiled updates, so that the host reads them only to
/// log.
class Means {
 public:
  Means(std::vector<std::string> names, Device device = {});

  /// Takes one more number for one of the names.
  void add(const std::string& name, const Tensor& value);
  /// The means since the last call, in the order of the names.
  std::vector<Metric> take();

  /// The sums and counts, for a checkpoint.
  const Variables& state() const { return totals_; }

 private:
  std::vector<std::string> names_;
  Variables totals_;  ///< "sum.<name>" and "count.<name>"
  Compiled<Tensor()> take_totals_;
};

}  // namespace pullback
