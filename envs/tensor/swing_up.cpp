#include <algorithm>
#include <numbers>

#include <pullback/envs/frame.h>
#include <pullback/envs/tensor/columns.h>
#include <pullback/envs/tensor/swing_up.h>

namespace pullback {
namespace swing_up {

// In metres, kilograms and seconds. The pole is a uniform rod.
constexpr double kTimeStep = 0.02, kGravity = 9.81, kMaxForce = 10;
constexpr double kCartMass = 1, kPoleMass = 0.1, kHalfLength = 0.5, kMass = kCartMass + kPoleMass;
constexpr double kTrackFriction = 0.5, kAirDrag = 1e-3;

}  // namespace swing_up

Tensor CartPoleSwingUp::reset(Generator& generator, int64_t count) const {
  return tensor<float>({0, 0, std::numbers::pi, 0}, {4}) + (generator.uniform({count, 4}) - 0.5);
}

Tensor CartPoleSwingUp::observe(const Tensor& state) const {
  const auto [position, speed, angle, rate] = columns<4>(state);
  return stack({position, speed, sin(angle), cos(angle), rate}, 1);
}

TensorStep CartPoleSwingUp::step(const Tensor& state, const Tensor& actions, Generator& /*generator*/) const {
  using namespace swing_up;
  auto [position, speed, angle, rate] = columns<4>(state);
  const Tensor sine = sin(angle), cosine = cos(angle), push = clip(squeeze(actions, 1), -1, 1);
  const Tensor free =
      (kMaxForce * push - kTrackFriction * speed + kPoleMass * kHalfLength * square(rate) * sine) / kMass;
  const Tensor turning =
      (kGravity * sine - cosine * free) / (kHalfLength * (4.0 / 3 - kPoleMass / kMass * square(cosine)));
  speed = speed + kTimeStep * (free - kPoleMass * kHalfLength / kMass * turning * cosine);
  rate = rate + kTimeStep * (turning - kAirDrag * square(rate) * rate);
  position = position + kTimeStep * speed;
  angle = angle + kTimeStep * rate;
  const Tensor height = (1 + cos(angle)) / 2;
  return {stack({position, speed, angle, rate}, 1),
          height / (1 + 0.02 * square(rate)) - 0.02 * square(position)};
}

void CartPoleSwingUp::draw(Frame& frame, In state) const {
  const double position = state[0], angle = state[2], length = 2 * swing_up::kHalfLength;
  const Point tip{position + length * std::sin(angle), length * std::cos(angle)};
  frame.centre.x = position - std::clamp(position, -1.5, 1.5);
  frame.width = 5.4;
  frame.height = 2.6;
  frame.seconds = swing_up::kTimeStep;
  frame.rectangle({-20, -0.2}, {20, -0.14}, Ink::scenery);
  frame.line({{0, -0.14}, {0, 1.15}}, 0, Ink::goal);
  frame.rectangle({position - 0.25, -0.14}, {position + 0.25, 0.1}, Ink::agent_shade);
  frame.line({{position, 0}, tip}, 0.08);
  frame.circle({position, 0}, 0.025, Ink::solid);
}

}  // namespace pullback
