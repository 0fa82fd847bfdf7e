#pragma once

#include <pullback/envs/classic/clamp.h>
#include <pullback/envs/environment.h>

namespace pullback {

/// Klink et al.'s point mass: steer from (0, 3) to (0, -3) through a gate in the wall along y = 0. A task is
/// the gate's centre and width, and with three elements the friction. The observation is x, its speed, y, its
/// speed, and the task. Until it is given a task, it has the paper's hard one.
template <int kTaskSize>
class PointMass {
 public:
  static constexpr const char* kName = kTaskSize == 2 ? "PointMass2D" : "PointMass3D";

  PointMass() = default;
  explicit PointMass(double noise) : noise_(noise) {}

  static Spec spec() {
    std::vector<float> low{-4, 0.5, 0}, high{4, 8, 4};
    low.resize(kTaskSize);
    high.resize(kTaskSize);
    return {.observation = Box(4 + kTaskSize),
            .action = Box(2, -kMaxForce, kMaxForce),
            .max_steps = 100,
            .task = Box(low, high)};
  }

  void set_task(In task) {
    gate_ = task[0];
    width_ = task[1];
    if constexpr (kTaskSize > 2) friction_ = task[2];
  }

  PULLBACK_SHARED void reset(Rng&, Out observation) {
    x_ = {0, 0};
    y_ = {kStart, 0};
    observe(observation);
  }

  PULLBACK_SHARED Step step(In action, Rng& rng, Out observation) {
    bool crashed = false;
    for (int part = 0; part < kSubSteps && !crashed; ++part) {
      const Motion x = moved(x_, action[0], rng), y = moved(y_, action[1], rng);
      const bool crosses = (y_.position >= 0 && y.position < 0) || (y_.position <= 0 && y.position > 0);
      const double share = crosses ? -y_.position / (y.position - y_.position) : 0;
      const double crossing = share * x.position + (1 - share) * x_.position;
      crashed = crosses && std::fabs(crossing - gate_) > width_ / 2;
      x_ = crashed ? Motion{crossing, 0} : x;
      y_ = crashed ? Motion{0, 0} : y;
    }
    observe(observation);
    const double above_goal = y_.position + kStart;
    return {std::exp(-0.6 * std::sqrt(x_.position * x_.position + above_goal * above_goal)), crashed};
  }

  void draw(Frame& frame) const;

 private:
  static constexpr int kSubSteps = 10;
  static constexpr float kMaxForce = 10;
  static constexpr double kTimeStep = 0.01, kGain = 1.5, kStart = 3, kBorder = 4;

  struct Motion {
    double position, speed;
  };

  /// The border stops the position, but leaves the speed.
  PULLBACK_SHARED Motion moved(Motion now, float force, Rng& rng) const {
    const double acceleration =
        kGain * detail::clamp(force, -kMaxForce, kMaxForce) - friction_ * now.speed + rng.normal(0, noise_);
    return {detail::clamp(now.position + kTimeStep * now.speed, -kBorder, kBorder),
            now.speed + kTimeStep * acceleration};
  }

  PULLBACK_SHARED void observe(Out observation) const {
    const double all[] = {x_.position, x_.speed, y_.position, y_.speed, gate_, width_, friction_};
    for (int i = 0; i < 4 + kTaskSize; ++i) observation[i] = static_cast<float>(all[i]);
  }

  Motion x_{0, 0}, y_{kStart, 0};
  double gate_ = 2.5, width_ = 0.5, friction_ = 0, noise_ = 0.05;
};
static_assert(sizeof(PointMass<3>) == 64,
              "Checkpoints hold these bytes, so the members and their order are fixed");

}  // namespace pullback
