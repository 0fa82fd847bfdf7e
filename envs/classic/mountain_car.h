#pragma once

#include <pullback/envs/classic/clamp.h>
#include <pullback/envs/environment.h>

namespace pullback {

/// Gymnasium's MountainCarContinuous-v0: rock a weak car to and fro until it climbs the hill on the right.
struct MountainCarContinuous {
  static constexpr const char* kName = "MountainCarContinuous-v0";

  /// Gymnasium rounds these to float32 after each step. Here the first position is rounded too.
  float position = 0, velocity = 0;

  static Spec spec() {
    return {.observation = Box({kLeftWall, -kMaxSpeed}, {kRightEnd, kMaxSpeed}),
            .action = Box(1, -1, 1),
            .max_steps = 999};
  }

  PULLBACK_SHARED void reset(Rng& rng, Out observation) {
    position = static_cast<float>(rng.uniform(-0.6, -0.4));
    velocity = 0;
    observe(observation);
  }

  PULLBACK_SHARED Step step(In action, Rng&, Out observation) {
    const double force = action[0];  // It costs in full, even where it is clipped.
    velocity = detail::clamp(velocity + acceleration(action[0]), -kMaxSpeed, kMaxSpeed);
    position = detail::clamp(position + velocity, kLeftWall, kRightEnd);
    if (position == kLeftWall && velocity < 0) velocity = 0;
    observe(observation);
    const bool has_arrived = position >= kGoal && velocity >= 0;
    return {(has_arrived ? 100 : 0) - 0.1 * (force * force), has_arrived};
  }

  void draw(Frame& frame) const;

 private:
  static constexpr float kLeftWall = -1.2F, kRightEnd = 0.6F, kGoal = 0.45F, kMaxSpeed = 0.07F;
  static constexpr double kPower = 0.0015, kGravity = 0.0025;

  /// Gymnasium works in float32, except that clipping turns the force into a float64.
  PULLBACK_SHARED float acceleration(float force) const {
    const double downhill = kGravity * std::cos(static_cast<double>(3 * position));
    if (std::fabs(force) > 1) return static_cast<float>((force > 0 ? kPower : -kPower) - downhill);
    return force * static_cast<float>(kPower) - static_cast<float>(downhill);
  }

  PULLBACK_SHARED void observe(Out observation) const {
    observation[0] = position;
    observation[1] = velocity;
  }
};
static_assert(sizeof(MountainCarContinuous) == 8,
              "Checkpoints hold these bytes, so the members and their order are fixed");

}  // namespace pullback
