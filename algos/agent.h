#pragma once

#include <pullback/algos/learner.h>
#include <pullback/envs/envs.h>

namespace pullback {

/// A learner that takes its experience a step at a time. `train` drives one, or a host program can own the
/// loop:
///
///   agent.observe(envs.step(agent.act(envs.observations())));
///   if (agent.ready()) agent.update();
class Agent : public Learner {
 public:
  /// Exploring actions for a batch of observations, in the environment's units and bounds.
  virtual Tensor act(const Tensor& observations) = 0;
  /// What followed the latest actions.
  virtual void observe(const Outcome& outcome) = 0;
  /// Whether it has seen enough for an update. That may stay true after one, and then each step is followed
  /// by an update.
  virtual bool ready() const = 0;

  /// An agent whose `act` and `observe` keep all their state in variables may return how many steps remain
  /// until it is ready. With environments that live on its device, `train` then replays one compiled step
  /// that often.
  virtual int64_t steps_until_ready() const { return 0; }

  /// The discounted return that it expects from each of these raw observations, for a teacher.
  virtual Tensor values(const Tensor& /*observations*/) const {
    fail("this agent does not define values(); define it, or give its teacher a value_estimator");
  }
  /// Draws from its policy, in the environment's units, and leaves no trace in training.
  virtual Tensor sample_actions(const Tensor& /*observations*/, Generator& /*generator*/) const {
    fail("this agent does not define sample_actions()");
  }
};

}  // namespace pullback
