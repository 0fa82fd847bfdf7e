#pragma once

#include <pullback/engine/compile.h>
#include <pullback/envs/envs.h>

namespace pullback {

/// Whatever chooses actions for a batch of environments: an agent in training, or a policy being scored.
class Actor {
 public:
  Actor() = default;
  Actor(const Actor&) = delete;
  Actor& operator=(const Actor&) = delete;
  virtual ~Actor() = default;

  /// Takes float32[count, observation size], and gives float32[count, action size] in the environment's units
  /// and bounds.
  virtual Tensor act(const Tensor& observations) = 0;
  /// What followed the latest actions.
  virtual void observe(const Outcome& outcome) = 0;
  /// Whether it has seen enough: for an agent, enough to update. That may stay true after an update, which
  /// then follows every step.
  virtual bool ready() const = 0;
  /// One whose `act` and `observe` keep all their state in variables may return how many steps remain until
  /// it is ready. With environments that live on its device, one compiled step is then replayed that often.
  virtual int64_t steps_until_ready() const { return 0; }
};

/// What came of collecting.
struct Collected {
  int64_t steps = 0;  ///< Of all environments together
  bool is_ready = false;
  Episodes episodes{};  ///< Once an `Algorithm` is ready: those that ended during the iteration
};

/// The loop that steps environments, for training, evaluation and reports alike. Both must outlive this.
class Collector {
 public:
  static constexpr int64_t kUnlimited = INT64_MAX;

  Collector(Envs& envs, Actor& actor);
  Collector(const Collector&) = delete;
  Collector& operator=(const Collector&) = delete;

  /// Takes at least one step, and goes on until the actor is ready, or each environment has taken
  /// `most_steps`. If the run is stopped during an environment's step, only that step is given up.
  Collected collect(int64_t most_steps = kUnlimited);

 private:
  Envs& envs_;
  Actor& actor_;
  Compiled<void()> resident_step_;
};

}  // namespace pullback
