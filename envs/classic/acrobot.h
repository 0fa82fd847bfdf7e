#pragma once

#include <pullback/envs/classic/clamp.h>
#include <pullback/envs/environment.h>

namespace pullback {

/// Gymnasium's Acrobot-v1: two links hang in a chain, and a torque of -1, 0 or 1 at the elbow must swing the
/// tip one link's length above the shoulder. Both angles are 0 when the chain hangs straight down.
class Acrobot {
 public:
  static constexpr const char* kName = "Acrobot-v1";

  struct State {
    double shoulder = 0, elbow = 0, shoulder_speed = 0, elbow_speed = 0;
  };

  Acrobot() = default;
  explicit Acrobot(const State& state) : state_(state) {}

  static Spec spec() {
    constexpr auto kShoulder = static_cast<float>(kMaxShoulderSpeed),
                   kElbow = static_cast<float>(kMaxElbowSpeed);
    return {.observation = Box({-1, -1, -1, -1, -kShoulder, -kElbow}, {1, 1, 1, 1, kShoulder, kElbow}),
            .action = Discrete(3),
            .max_steps = 500};
  }

  PULLBACK_SHARED void reset(Rng& rng, Out observation) {
    // Gymnasium rounds the first state to float32, and keeps every later one in float64.
    const auto draw = [&] { return static_cast<float>(rng.uniform(-0.1, 0.1)); };
    state_ = {draw(), draw(), draw(), draw()};
    observe(observation);
  }

  PULLBACK_SHARED Step step(In action, Rng&, Out observation) {
    const State next = runge_kutta(state_, action[0] - 1);
    state_ = {wrap(next.shoulder), wrap(next.elbow),
              detail::clamp(next.shoulder_speed, -kMaxShoulderSpeed, kMaxShoulderSpeed),
              detail::clamp(next.elbow_speed, -kMaxElbowSpeed, kMaxElbowSpeed)};
    observe(observation);
    const bool is_up = -std::cos(state_.shoulder) - std::cos(state_.shoulder + state_.elbow) > 1;
    return {is_up ? 0.0 : -1.0, is_up};
  }

  void draw(Frame& frame) const;

 private:
  static constexpr double kPi = 3.14159265358979323846, kGravity = 9.8, kTimeStep = 0.2;
  static constexpr double kMaxShoulderSpeed = 4 * kPi, kMaxElbowSpeed = 9 * kPi;
  // Each link has a length and a mass of 1.
  static constexpr double kCentre = 0.5, kInertia = 1, kCentreSquared = kCentre * kCentre;

  /// The equations of motion in Sutton and Barto's book. The motion is chaotic, so they round in Gymnasium's
  /// order, and take the cosine of an angle less a quarter turn where a sine would do.
  static PULLBACK_SHARED State rates(const State& state, double torque) {
    const auto [shoulder, elbow, shoulder_speed, elbow_speed] = state;
    const double cosine = std::cos(elbow), sine = std::sin(elbow);
    const double d1 = kCentreSquared + (1 + kCentreSquared + 2 * kCentre * cosine) + kInertia + kInertia;
    const double d2 = kCentreSquared + kCentre * cosine + kInertia;
    const double phi2 = kCentre * kGravity * std::cos(shoulder + elbow - kPi / 2);
    const double phi1 = -kCentre * (elbow_speed * elbow_speed) * sine -
                        2 * kCentre * elbow_speed * shoulder_speed * sine +
                        (kCentre + 1) * kGravity * std::cos(shoulder - kPi / 2) + phi2;
    const double at_elbow =
        (torque + d2 / d1 * phi1 - kCentre * (shoulder_speed * shoulder_speed) * sine - phi2) /
        (kCentreSquared + kInertia - d2 * d2 / d1);
    return {shoulder_speed, elbow_speed, -(d2 * at_elbow + phi1) / d1, at_elbow};
  }

  static PULLBACK_SHARED State add_scaled(const State& a, double scale, const State& b) {
    return {a.shoulder + scale * b.shoulder, a.elbow + scale * b.elbow,
            a.shoulder_speed + scale * b.shoulder_speed, a.elbow_speed + scale * b.elbow_speed};
  }

  static PULLBACK_SHARED State runge_kutta(const State& state, double torque) {
    const State k1 = rates(state, torque);
    const State k2 = rates(add_scaled(state, kTimeStep / 2, k1), torque);
    const State k3 = rates(add_scaled(state, kTimeStep / 2, k2), torque);
    const State k4 = rates(add_scaled(state, kTimeStep, k3), torque);
    return add_scaled(state, kTimeStep / 6, add_scaled(add_scaled(add_scaled(k1, 2, k2), 2, k3), 1, k4));
  }

  /// Takes no loop, because a GPU steps with an invalid action, however large, before that is refused.
  static PULLBACK_SHARED double wrap(double angle) { return angle - 2 * kPi * std::rint(angle / (2 * kPi)); }

  PULLBACK_SHARED void observe(Out observation) const {
    observation[0] = static_cast<float>(std::cos(state_.shoulder));
    observation[1] = static_cast<float>(std::sin(state_.shoulder));
    observation[2] = static_cast<float>(std::cos(state_.elbow));
    observation[3] = static_cast<float>(std::sin(state_.elbow));
    observation[4] = static_cast<float>(state_.shoulder_speed);
    observation[5] = static_cast<float>(state_.elbow_speed);
  }

  State state_;
};
static_assert(sizeof(Acrobot) == 32,
              "Checkpoints hold these bytes, so the members and their order are fixed");

}  // namespace pullback
