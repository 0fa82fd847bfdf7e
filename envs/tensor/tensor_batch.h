#pragma once

#include <pullback/engine/compile.h>
#include <pullback/envs/batch/batch.h>
#include <pullback/envs/tensor/simulator.h>

namespace pullback {

/// A simulation that lives in variables, and its totals. Its `observations` and `step` are tensor ops, so
/// they can be part of a compiled function.
class TensorBatch final : public Batch {
 public:
  TensorBatch(detail::TensorRow example, int64_t count, uint64_t seed, Device device);

  const Tensor& observations() override { return observations_ = variables_["observations"]; }
  const Outcome& step(const Tensor& actions) override { return outcome_ = step_(actions); }
  void start_tasks(std::span<const TaskAssignment> assignments, std::optional<uint64_t> seed) override;
  bool is_fresh() const override { return max(variables_["lengths"]).item() == 0; }
  Episodes take_episodes() override;
  BatchState save() const override;
  bool restore(const BatchState& state) override;
  std::shared_ptr<AnyEnvironment> lend_one_to_draw() override;
  std::shared_ptr<std::vector<AnyEnvironment*>> lend(int64_t most) override;

  /// A learner that differentiates through the steps takes them itself, with these. It tells `count` of each,
  /// with the lengths before it, and then `move_to` where it has come.
  const TensorEnv& environment() const { return example_.environment(); }
  const TensorSimulator& simulator() const { return simulator_; }
  const Generator& generator() const { return generator_; }
  Simulation simulation() const;
  void count(const Outcome& outcome, const Tensor& lengths);
  void move_to(const Simulation& now);

 private:
  Outcome advance(const Tensor& actions);
  void restart(const Tensor& chosen, const Tensor& is_assigned, const Tensor& tasks);
  Tensor take_totals();
  /// Each environment's state, its task, and 1 if it has one.
  Tensor packed_rows() const;

  detail::TensorRow example_;
  int64_t count_;
  TensorSimulator simulator_;
  Generator generator_;
  Variables variables_;  ///< The simulation's, the "returns" so far, and each row's totals under "finished."
  Tensor observations_;
  Outcome outcome_;

  Compiled<Outcome(Tensor)> step_{std::bind_front(&TensorBatch::advance, this), {.name = "envs.step"}};
  Compiled<void(Tensor, Tensor, Tensor)> restart_{std::bind_front(&TensorBatch::restart, this),
                                                  {.name = "envs.restart"}};
  Compiled<Tensor()> take_totals_{std::bind_front(&TensorBatch::take_totals, this), {.name = "envs.totals"}};
};

}  // namespace pullback
