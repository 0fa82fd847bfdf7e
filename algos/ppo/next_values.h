#pragma once

#include <pullback/algos/rollout.h>

namespace pullback::detail {

/// The value of where each step of a rollout led. Most steps lead to a later row, whose value is known.
class NextValues {
 public:
  NextValues(int64_t steps, int64_t environments, Device device);

  /// The rows whose next observation is not simply a later row's observation: truncations, and the last step.
  /// The list is padded with repeats to one of a few lengths, so that few plans are compiled for it.
  /// On a GPU it is every row, which is cheaper than asking the host.
  Tensor loose_ends(const Rollout& rollout) const;
  /// Returns [steps, environments]. `value` is called for the loose ends alone.
  Tensor operator()(const Rollout& rollout, const Tensor& values, const Tensor& loose_ends,
                    const std::function<Tensor(const Tensor&)>& value) const;

 private:
  int64_t rows() const { return steps_ * environments_; }

  int64_t steps_, environments_;
  Variable next_values_;
  Tensor every_row_;  ///< Only on a GPU
};

}  // namespace pullback::detail
