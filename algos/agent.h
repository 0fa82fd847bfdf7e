#pragma once

#include <pullback/algos/collect.h>
#include <pullback/algos/learner.h>
#include <pullback/envs/envs.h>

namespace pullback {

/// A learner that takes its experience a step at a time. `train` drives one, or a host program can own the
/// loop:
///
///   agent.observe(envs.step(agent.act(envs.observations())));
///   if (agent.ready()) agent.update();
class Agent : public Learner, public Actor {
 public:
  using Learner::Learner;

  /// The discounted return that it expects from each of these raw observations, for a teacher.
  virtual Tensor values(const Tensor& /*observations*/) const {
    fail("this agent does not define values(); define it, or give its teacher a value_estimator");
  }
  /// Draws from its policy, in the environment's units, and leaves no trace in training. By default that is
  /// deterministic. One with memory updates the `states`, as `Policy::step` does.
  virtual Tensor sample_step(const Tensor& observations, std::span<float> states,
                             Generator& /*generator*/) const {
    return policy()(observations, states);
  }
  /// Tells it that the episodes in progress were given up, so that it forgets what it remembers of them.
  virtual void restart_episodes() {}

  /// For state that no `Variable` can hold, because its size changes. A run's checkpoint keeps it.
  virtual Tensors save_rest() const { return {}; }
  virtual void restore_rest(const Tensors& /*saved*/) {}
};

}  // namespace pullback
