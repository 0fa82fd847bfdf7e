#pragma once

#include <pullback/envs/classic/clamp.h>
#include <pullback/envs/environment.h>

namespace pullback {

/// Gymnasium's Pendulum-v1: swing a weak motor's rod upright, and hold it there. The angle is 0 at the top.
class Pendulum {
 public:
  static constexpr const char* kName = "Pendulum-v1";

  Pendulum() = default;
  Pendulum(double angle, double speed) : angle_(angle), speed_(speed), sine_(std::sin(angle)) {}

  static Spec spec() {
    return {.observation = Box({-1, -1, -kMaxSpeed}, {1, 1, kMaxSpeed}),
            .action = Box(1, -kMaxTorque, kMaxTorque),
            .max_steps = 200};
  }

  PULLBACK_SHARED void reset(Rng& rng, Out observation) {
    angle_ = rng.uniform(-kPi, kPi);
    speed_ = rng.uniform(-1, 1);
    observe(observation);
  }

  PULLBACK_SHARED Step step(In action, Rng&, Out observation) {
    // Gymnasium keeps the state in float64, but scales the torque in float32.
    const float torque = detail::clamp(action[0], -kMaxTorque, kMaxTorque);
    const double from_top = angle_ - 2 * kPi * std::floor(angle_ * (0.5 / kPi) + 0.5);
    const double cost = from_top * from_top + 0.1 * (speed_ * speed_) + 0.001F * (torque * torque);
    const double acceleration = kGravityTerm * sine_ + kTorqueTerm * torque;
    speed_ = detail::clamp<double>(speed_ + acceleration * kTimeStep, -kMaxSpeed, kMaxSpeed);
    angle_ += speed_ * kTimeStep;
    observe(observation);
    return {-cost};
  }

  void draw(Frame& frame) const;

 private:
  static constexpr double kPi = 3.14159265358979323846, kTimeStep = 0.05;
  static constexpr float kMaxSpeed = 8, kMaxTorque = 2;
  static constexpr double kGravityTerm = 15;  // 3 g / 2 l, for g = 10 and l = 1
  static constexpr float kTorqueTerm = 3;     // 3 / m l^2, for m = 1

  PULLBACK_SHARED void observe(Out observation) {
    const double sine = std::sin(angle_), cosine = std::cos(angle_);
    sine_ = sine;
    observation[0] = static_cast<float>(cosine);
    observation[1] = static_cast<float>(sine);
    observation[2] = static_cast<float>(speed_);
  }

  double angle_ = 0, speed_ = 0, sine_ = 0;
};
static_assert(sizeof(Pendulum) == 24,
              "Checkpoints hold these bytes, so the members and their order are fixed");

}  // namespace pullback
