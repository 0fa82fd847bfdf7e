#pragma once

#include <pullback/algos/advantages.h>
#include <pullback/engine/generator.h>
#include <pullback/envs/envs.h>

namespace pullback {

/// On-policy experience: a fixed number of steps from each environment. It holds constants only, and an
/// action always travels with the network's outputs that it was drawn from.
class Rollout {
 public:
  /// `actions` and `outputs` are examples of one step's, for their shapes, types and device.
  Rollout(int64_t steps, const BatchSpec& spec, const Tensor& actions, const Tensor& outputs);

  /// The number of the step being recorded, as an int64 tensor.
  Tensor cursor() const { return cursor_; }
  int64_t steps_left() const;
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

  /// The rows whose next observation is not simply a later row's observation: truncations, and the last step.
  /// The list is padded with repeats to one of a few lengths, so that few plans are compiled for it.
  /// On a GPU it is every row, which is cheaper than asking the host.
  Tensor loose_ends() const;
  /// The value of where each step led, as [steps, environments]. `value` is called for the loose ends alone.
  Tensor next_values(const Tensor& values, const Tensor& loose_ends,
                     const std::function<Tensor(const Tensor&)>& value) const;

  const Variables& state() const { return fields_; }

 private:
  Tensor by_rows(std::string_view field) const;

  int64_t steps_, environments_;
  Variables fields_;
  Variable cursor_, next_values_;
  Tensor every_row_;  ///< Only on a GPU
};

/// Visits a rollout's rows in a fresh random order each epoch.
class Shuffler {
 public:
  Shuffler(int64_t rows, uint64_t seed, Device device);

  void begin_epoch();
  Tensor next_rows(int64_t count);

  const Generator& generator() const { return generator_; }

 private:
  Generator generator_;
  Variable order_, position_;
};

}  // namespace pullback
