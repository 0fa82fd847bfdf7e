#pragma once

#include <pullback/engine/graph/traced_function.h>
#include <pullback/envs/envs.h>
#include <pullback/envs/tensor_env.h>

namespace pullback {

/// Where a batch of tensor environments stands. Each member has a row for each.
struct Simulation {
  Tensor states, observations;
  Tensor lengths;          ///< Of the episodes so far, as int32
  Tensor tasks, has_task;  ///< A row without one is as `reset` leaves it.

  auto members() { return std::tie(states, observations, lengths, tasks, has_task); }
};

/// So many rows of a tensor environment, as pure functions that can be differentiated, in either float type.
/// They throw `NonFiniteError`, with the member and the op, for a value that is not finite.
class TensorSimulator {
 public:
  /// Traces the environment. Throws `InputError`, with the member and the op, if one breaks its rules.
  TensorSimulator(const TensorEnv& environment, int64_t count, Device device);

  /// Rows that are yet to be restarted.
  Simulation blank() const;
  /// Begins new episodes in the rows whose flag is set.
  Simulation restart(Simulation now, const Tensor& chosen, const Generator& generator) const;
  /// Steps every row, enforces the time limit, and restarts those that end.
  std::pair<Simulation, Outcome> advance(Simulation now, const Tensor& actions,
                                         const Generator& generator) const;

  /// The environment's own members.
  TensorStep step(const Tensor& states, const Tensor& actions, const Generator& generator) const;
  Tensor observe(const Tensor& states) const;
  /// Those that they read.
  std::vector<Variable> variables() const;

 private:
  struct Unchecked {};
  TensorSimulator(const TensorEnv& environment, int64_t count, Device device, Unchecked);
  void require_same_trace(const TensorSimulator& again) const;
  void require_separate_rows() const;

  Spec spec_;
  int64_t count_;
  Device device_;
  Generator spare_;
  TracedFunction reset_, observe_, step_;
  std::optional<TracedFunction> set_task_;
};

}  // namespace pullback
