#pragma once

#include <pullback/algos/advantages.h>
#include <pullback/envs/envs.h>

namespace pullback {

/// On-policy experience: a fixed number of steps from each environment. It holds constants only. An
/// action travels with its `outputs`: whatever the agent must remember of how it was drawn, such as its
/// log-probability.
class Rollout {
 public:
  /// `actions` and `outputs` are examples of one step's, for their shapes, types and device.
  Rollout(int64_t steps, const BatchSpec& spec, const Tensor& actions, const Tensor& outputs);

  /// The number of the step being recorded, as an int64 tensor.
  Tensor cursor() const { return cursor_; }
  int64_t steps_left() const;
  /// Starts again. Call it once no steps are left, before recording another.
  void clear();

  /// The two halves of one step. The second moves the cursor.
  void record_actions(const Tensor& observations, const Tensor& actions, const Tensor& outputs);
  void record_outcome(const Outcome& outcome);

  /// These are [steps, environments].
  Tensor rewards() const;
  Endings endings() const;

  /// These have one row for each step of each environment.
  int64_t rows() const { return steps_ * environments_; }
  Tensor observations() const { return by_rows("observations"); }
  Tensor actions() const { return by_rows("actions"); }
  Tensor outputs() const { return by_rows("outputs"); }
  /// Where each step led, before any reset.
  Tensor next_observations() const { return by_rows("next_observations"); }

  /// The stored rows, for a checkpoint.
  const Variables& state() const { return fields_; }

 private:
  Tensor by_rows(std::string_view field) const;

  int64_t steps_, environments_;
  Variables fields_;
  Variable cursor_;
};

}  // namespace pullback
