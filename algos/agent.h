#pragma once

#include <pullback/algos/policy.h>
#include <pullback/envs/envs.h>

namespace pullback {

struct Metric {
  std::string name;
  double value;  ///< NaN if there was nothing to measure
};

/// A learner. `train` drives one, or a host program can own the loop:
///
///   agent.observe(envs.step(agent.act(envs.observations())));
///   if (agent.ready()) agent.update();
class Agent {
 public:
  Agent() = default;
  Agent(const Agent&) = delete;
  Agent& operator=(const Agent&) = delete;
  virtual ~Agent() = default;

  /// Exploring actions for a batch of observations, in the environment's units and bounds.
  virtual Tensor act(const Tensor& observations) = 0;
  /// What followed the latest actions.
  virtual void observe(const Outcome& outcome) = 0;
  /// Whether it has seen enough for an update.
  virtual bool ready() const = 0;
  virtual void update() = 0;

  /// An agent whose `act` and `observe` keep all their state in variables may return how many steps remain
  /// until it is ready. With environments that live on its device, `train` then replays one compiled step
  /// that often.
  virtual int64_t replayable_steps() const { return 0; }

  /// Tells its schedules how far training has come, from 0 to 1.
  virtual void set_progress(double /*progress*/) {}
  /// How many minibatches it has learned from.
  virtual int64_t updates() const = 0;
  /// Means over the updates since the last call, always with the same names.
  virtual std::vector<Metric> take_metrics() = 0;

  /// The gradients of its latest minibatch, before clipping, by parameter name.
  virtual Tensors gradients() const { fail("this agent does not define gradients()"); }

  /// What has been learned: the weights, and the statistics that they depend on.
  virtual Variables learned() const = 0;
  /// That, and everything else needed to continue exactly.
  virtual Variables state() const = 0;
  /// A snapshot of its deterministic behaviour, on the CPU.
  virtual Policy policy() const = 0;
};

}  // namespace pullback
