#pragma once

#include <pullback/algos/agent.h>

namespace pullback {

/// A call that would have been right at another time.
class OrderError : public Error {
 public:
  using Error::Error;
};

/// Drives an agent from the plain arrays of a program that has its own simulator and its own loop:
///
///   loop.act(observations, actions);
///   ... the simulator steps ...
///   loop.observe(steps, next_observations);
///   if (loop.ready()) loop.update();
///
/// Each array has a row for each of the spec's environments, end to end. A wrong size throws `InputError`, an
/// infinity or a NaN `NonFiniteError`, and a wrong order `OrderError`, all before the agent sees anything.
class HostLoop {
 public:
  /// The agent must outlive this, and have been made with the same spec and device.
  HostLoop(Agent& agent, const BatchSpec& spec, Device device = {});

  /// Writes exploring actions, in the environment's units and bounds.
  void act(std::span<const float> observations, std::span<float> actions);
  /// What followed those actions. `next_observations` are where they led, before any reset. After a
  /// `NonFiniteError`, call it again, or give the step up and `act`.
  void observe(std::span<const Step> steps, std::span<const float> next_observations);
  /// Once this is true after `observe`, an update must come before the next `act`.
  bool ready() const { return agent_.ready(); }
  /// Only while it is ready.
  void update();

  /// Whether `act` has been called, and `observe` has yet to follow.
  bool is_mid_step() const { return phase_ != Phase::between_steps; }
  /// Forgets such a step, as when the simulator is restarted. An on-policy agent then takes the next
  /// observations for where the step before led, so end that one as truncated if you can.
  void abandon_step() { phase_ = Phase::between_steps; }
  /// Call this after loading other state into the agent. It abandons the step, and an update is owed only if
  /// that state is ready for one.
  void restart();

 private:
  enum class Phase : std::uint8_t { between_steps, acted, outcome_refused };

  Agent& agent_;
  Device device_;
  int64_t count_, action_size_;
  Space observation_;
  Tensor observations_;
  Outcome outcome_;
  Phase phase_ = Phase::between_steps;
  bool is_update_owed_ = false;
};

}  // namespace pullback
