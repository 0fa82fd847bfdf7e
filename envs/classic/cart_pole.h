#pragma once

#include <pullback/envs/environment.h>

namespace pullback {

/// Gymnasium's CartPole-v1: push a cart left (0) or right (1) to keep its pole standing.
struct CartPole {
  static constexpr const char* kName = "CartPole-v1";

  double position = 0, velocity = 0, angle = 0, spin = 0;

  static Spec spec() {
    constexpr auto kPosition = static_cast<float>(2 * kMaxPosition),
                   kAngle = static_cast<float>(2 * kMaxAngle);
    constexpr float kAny = Box::kUnbounded;
    return {.observation = Box({-kPosition, -kAny, -kAngle, -kAny}, {kPosition, kAny, kAngle, kAny}),
            .action = Discrete(2),
            .max_steps = 500};
  }

  PULLBACK_SHARED void reset(Rng& rng, Out observation) {
    position = rng.uniform(-0.05, 0.05);
    velocity = rng.uniform(-0.05, 0.05);
    angle = rng.uniform(-0.05, 0.05);
    spin = rng.uniform(-0.05, 0.05);
    observe(observation);
  }

  PULLBACK_SHARED Step step(In action, Rng&, Out observation) {
    const double force = action[0] == 1 ? kForce : -kForce, cosine = std::cos(angle), sine = std::sin(angle);
    const double push = (force + kPoleMoment * (spin * spin) * sine) / kTotalMass;
    const double angular = (kGravity * sine - cosine * push) /
                           (kHalfLength * (4.0 / 3.0 - kPoleMass * (cosine * cosine) / kTotalMass));
    position += kTimeStep * velocity;
    velocity += kTimeStep * (push - kPoleMoment * angular * cosine / kTotalMass);
    angle += kTimeStep * spin;
    spin += kTimeStep * angular;
    observe(observation);
    return {1, std::fabs(position) > kMaxPosition || std::fabs(angle) > kMaxAngle};
  }

  void draw(Frame& frame) const;

 private:
  static constexpr double kGravity = 9.8, kForce = 10, kTimeStep = 0.02;
  static constexpr double kPoleMass = 0.1, kTotalMass = kPoleMass + 1, kHalfLength = 0.5,
                          kPoleMoment = kPoleMass * kHalfLength;
  static constexpr double kMaxPosition = 2.4, kMaxAngle = 12 * 2 * 3.14159265358979323846 / 360;

  PULLBACK_SHARED void observe(Out observation) const {
    observation[0] = static_cast<float>(position);
    observation[1] = static_cast<float>(velocity);
    observation[2] = static_cast<float>(angle);
    observation[3] = static_cast<float>(spin);
  }
};
static_assert(sizeof(CartPole) == 32,
              "Checkpoints hold these bytes, so the members and their order are fixed");

}  // namespace pullback
