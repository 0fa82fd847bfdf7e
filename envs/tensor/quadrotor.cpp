#include <algorithm>

#include <pullback/envs/frame.h>
#include <pullback/envs/tensor/columns.h>
#include <pullback/envs/tensor/quadrotor.h>

namespace pullback {
namespace quadrotor {

enum Column : std::uint8_t {
  kPosition = 0,
  kVelocity = 3,
  kAttitude = 6,
  kRates = 10,
  kThrottles = 13,
  kMass = 17
};

// In metres, kilograms and seconds, with z up. The rotors stand at the corners of a square.
constexpr double kTimeStep = 0.02, kGravity = 9.81, kMotorLag = 0.06, kMaxThrust = kGravity / 2;
constexpr double kArm = 0.12, kTorquePerThrust = 0.02, kDrag = 0.2, kSpinDrag = 2, kFarthest = 4;
constexpr double kRollInertia = 0.012, kYawInertia = 0.02;  // For each kilogram

/// The body's axes, one after another, for a unit quaternion.
template <class T>
std::array<T, 9> axes_of(const T& w, const T& x, const T& y, const T& z) {
  return {1 - 2 * (y * y + z * z), 2 * (x * y + w * z),     2 * (x * z - w * y),
          2 * (x * y - w * z),     1 - 2 * (x * x + z * z), 2 * (y * z + w * x),
          2 * (x * z + w * y),     2 * (y * z - w * x),     1 - 2 * (x * x + y * y)};
}

template <size_t kCount>
Tensor squared_length(const std::array<Tensor, kCount>& parts) {
  Tensor total = square(parts[0]);
  for (size_t i = 1; i < kCount; ++i) total = total + square(parts[i]);
  return total;
}

std::array<Tensor, 4> normalized(std::array<Tensor, 4> quaternion) {
  const Tensor scale = 1 / sqrt(squared_length(quaternion));
  for (Tensor& part : quaternion) part = part * scale;
  return quaternion;
}

template <size_t... kCounts>
Tensor side_by_side(const std::array<Tensor, kCounts>&... groups) {
  std::vector<Tensor> all;
  (all.insert(all.end(), groups.begin(), groups.end()), ...);
  return stack(all, 1);
}

}  // namespace quadrotor

// Up to 1 m away on each axis, at up to 1 m/s and 2 rad/s, and tilted by up to 90 degrees
Tensor Quadrotor::reset(Generator& generator, int64_t count) const {
  using namespace quadrotor;
  const Tensor drawn = 2 * generator.uniform({count, 12}) - 1, one = ones({count});
  const auto [x, y, z] = columns<3>(drawn, 6);
  return concatenate({slice(drawn, 1, 0, 6), side_by_side(normalized({one, 0.7 * x, 0.7 * y, z})),
                      2 * slice(drawn, 1, 9, 12), zeros({count, 4}), ones({count, 1})},
                     1);
}

Tensor Quadrotor::set_task(const Tensor& state, const Tensor& tasks) const {
  return concatenate({slice(state, 1, 0, quadrotor::kMass), tasks}, 1);
}

Tensor Quadrotor::observe(const Tensor& state) const {
  using namespace quadrotor;
  return side_by_side(columns<6>(state, kPosition), std::apply(axes_of<Tensor>, columns<4>(state, kAttitude)),
                      columns<3>(state, kRates));
}

TensorStep Quadrotor::step(const Tensor& state, const Tensor& actions, Generator& /*generator*/) const {
  using namespace quadrotor;
  auto throttles = columns<4>(state, kThrottles), jolts = columns<4>(clip(actions, -1, 1));
  for (size_t i = 0; i < 4; ++i) {
    jolts[i] = jolts[i] - throttles[i];
    throttles[i] = throttles[i] + (1 - std::exp(-kTimeStep / kMotorLag)) * jolts[i];
  }
  const auto& [a, b, c, d] = throttles;
  const auto mass = columns<1>(state, kMass);
  const Tensor gain = kMaxThrust / 2 / mass[0], lift = gain * (4 + a + b + c + d);

  // Euler's equations, for a body that is symmetric about z
  const auto [p, q, r] = columns<3>(state, kRates);
  const Tensor gyroscopic = (kYawInertia / kRollInertia - 1) * r;
  const std::array rates{
      p + kTimeStep * (kArm / kRollInertia * gain * (a + b - c - d) - gyroscopic * q - kSpinDrag * p),
      q + kTimeStep * (kArm / kRollInertia * gain * (b + c - a - d) + gyroscopic * p - kSpinDrag * q),
      r + kTimeStep * (kTorquePerThrust / kYawInertia * gain * (a + c - b - d) - kSpinDrag * r)};
  const auto [w, x, y, z] = columns<4>(state, kAttitude);
  const Tensor u = kTimeStep / 2 * rates[0], v = kTimeStep / 2 * rates[1], s = kTimeStep / 2 * rates[2];
  const auto attitude = normalized({w - x * u - y * v - z * s, x + w * u + y * s - z * v,
                                    y + w * v + z * u - x * s, z + w * s + x * v - y * u});

  const auto axes = std::apply(axes_of<Tensor>, attitude);
  auto position = columns<3>(state, kPosition), velocity = columns<3>(state, kVelocity);
  for (size_t i = 0; i < 3; ++i) {
    velocity[i] =
        velocity[i] + kTimeStep * (lift * axes[6 + i] - kDrag * velocity[i] - (i == 2 ? kGravity : 0));
    position[i] = position[i] + kTimeStep * velocity[i];
  }

  // The reward is positive, so that flying away is never a relief. The root is rounded off at the origin.
  const Tensor distance = sqrt(squared_length(position) + 1e-4);
  const Tensor cost = 2 * (distance - 0.01) + 0.1 * squared_length(velocity) + 0.02 * squared_length(rates) +
                      0.05 * squared_length(jolts);
  return {side_by_side(position, velocity, attitude, rates, throttles, mass), 1 / (1 + cost),
          distance > kFarthest};
}

void Quadrotor::draw(Frame& frame, In state) const {
  using namespace quadrotor;
  constexpr double kFloor = -1.5, kReach = 2 * kArm;  // It is drawn at twice its size.
  const auto seen = [](double x, double y, double z) { return Point{x + 0.45 * y, z + 0.3 * y}; };
  const double x = state[0], y = state[1], z = state[2];
  const auto axes =
      axes_of<double>(state[kAttitude], state[kAttitude + 1], state[kAttitude + 2], state[kAttitude + 3]);
  const auto on_body = [&](double along, double across) {
    const auto offset = [&](size_t i) { return along * axes[i] + across * axes[3 + i]; };
    return seen(x + offset(0), y + offset(1), z + offset(2));
  };
  const Point middle = on_body(0, 0);
  frame.centre = {middle.x - std::clamp(middle.x, -2.0, 2.0), middle.y - std::clamp(middle.y, -1.4, 1.4)};
  frame.width = 5.6;
  frame.height = 4.2;
  frame.seconds = kTimeStep;
  frame.traced = middle;
  frame.polygon(
      {seen(-1.5, -1.5, kFloor), seen(1.5, -1.5, kFloor), seen(1.5, 1.5, kFloor), seen(-1.5, 1.5, kFloor)},
      Ink::scenery);
  frame.line({seen(0, 0, kFloor), {}}, 0, Ink::goal);
  frame.circle({}, 0.06, Ink::goal);
  frame.line({seen(x, y, kFloor), middle}, 0, Ink::solid);
  for (const auto& [along, across] :
       {std::pair{kReach, kReach}, {-kReach, kReach}, {-kReach, -kReach}, {kReach, -kReach}}) {
    frame.line({middle, on_body(along, across)}, 0.04, Ink::agent_shade);
    std::vector<Point> disc;
    for (int i = 0; i < 6; ++i)
      disc.push_back(on_body(along + 0.15 * std::cos(i * 1.047), across + 0.15 * std::sin(i * 1.047)));
    frame.polygon(std::move(disc));
  }
  frame.circle(middle, 0.06, Ink::agent_shade);
}

}  // namespace pullback
