#pragma once

#include <pullback/algos/advantages.h>
#include <pullback/algos/buffer.h>
#include <pullback/engine/compile.h>

namespace pullback {

/// On-policy experience: a fixed number of steps from each environment. It holds constants only. An action
/// travels with its `outputs`: whatever the agent must remember of how it was drawn, such as its
/// log-probability.
class Rollout {
 public:
  /// `actions`, `outputs` and any `more` fields are examples of one step's, for their shapes, types and
  /// device.
  Rollout(int64_t steps, const BatchSpec& spec, const Tensor& actions, const Tensor& outputs,
          const Tensors& more = {});

  /// Of a variable with as many rows as this, those of the step being recorded.
  Tensor this_step_of(const Variable& rows) const {
    return rows.read_block(buffer_.position(), buffer_.environments());
  }
  int64_t steps_left() const;
  /// Starts again. Call it once no steps are left, before recording another.
  void clear() { buffer_.clear(); }

  /// The two halves of one step. The second counts it.
  void record_actions(const Tensor& observations, const Tensor& actions, const Tensor& outputs,
                      const Tensors& more = {}) {
    buffer_.write(observations, fields(actions, outputs, more));
  }
  void record_outcome(const Outcome& outcome) { buffer_.write(outcome); }

  /// These are [steps, environments].
  Tensor rewards() const { return by_steps(buffer_.all("rewards")); }
  Endings endings() const {
    return {by_steps(buffer_.all("terminated")), by_steps(buffer_.all("truncated"))};
  }

  /// These have one row for each step of each environment.
  int64_t rows() const { return buffer_.capacity(); }
  Tensor observations() const { return buffer_.all("observations"); }
  Tensor actions() const { return buffer_.all("actions"); }
  Tensor outputs() const { return buffer_.all("outputs"); }
  /// Any field, of every row or of these.
  Tensor all(std::string_view field) const { return buffer_.all(field); }
  Tensor at(std::string_view field, const Tensor& rows) const { return buffer_.at(field, rows); }
  /// Where each of these rows led, before any reset.
  Tensor next_observations(const Tensor& rows) const { return buffer_.at("next_observations", rows); }

  /// The rows to bootstrap from an observation that no later row has: truncations, and the last step. Call it
  /// outside compiled functions. The list is padded with repeats to one of a few lengths, so that few plans
  /// are compiled for it.
  Tensor bootstrap_rows() const;
  /// The value of where each step led, as [steps, environments], from the `values` of all rows. `value` is
  /// called for the next observations of the `bootstrap_rows` alone.
  Tensor next_values(const Tensor& values, const Tensor& bootstrap_rows,
                     const std::function<Tensor(const Tensor&)>& value) const;

  /// The stored rows, for a checkpoint.
  const Variables& state() const { return buffer_.state(); }

 private:
  static Tensors fields(const Tensor& actions, const Tensor& outputs, Tensors more);
  Tensor by_steps(const Tensor& rows) const;

  ExperienceBuffer buffer_;
  Variable next_values_;
  mutable Compiled<std::pair<Tensor, Tensor>()> count_cuts_;  ///< These two are for a GPU.
  mutable Compiled<Tensor(Tensor, int64_t)> list_cuts_;
};

}  // namespace pullback
