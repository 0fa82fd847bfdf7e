#pragma once

#include <array>
#include <cmath>
#include <random>
#include <span>

/// A host's own simulator, which knows nothing of pullback: a puck on ice, to be pushed onto the spot at the
/// origin and kept there.
class Game {
 public:
  static constexpr int kSensors = 4, kControls = 2, kTicksPerRound = 100;

  explicit Game(unsigned seed) : random_(seed) { restart(); }

  void restart() {
    std::uniform_real_distribution<float> anywhere(-1, 1);
    position_ = {anywhere(random_), anywhere(random_)};
    speed_ = {};
    ticks_ = 0;
  }

  /// Takes two forces from -1 to 1, and returns a score of at most 1.
  float tick(std::span<const float> force) {
    for (int axis = 0; axis < 2; ++axis) {
      speed_[axis] += 0.2F * force[axis];
      position_[axis] += 0.1F * speed_[axis];
    }
    ++ticks_;
    return std::exp(-2 * distance());
  }

  void sense(std::span<float> sensors) const {
    for (int axis = 0; axis < 2; ++axis) {
      sensors[axis] = position_[axis];
      sensors[2 + axis] = speed_[axis];
    }
  }

  bool is_off_the_ice() const { return distance() > 3; }
  bool is_time_up() const { return ticks_ == kTicksPerRound; }
  bool is_over() const { return is_off_the_ice() || is_time_up(); }

 private:
  float distance() const { return std::hypot(position_[0], position_[1]); }

  std::mt19937 random_;
  std::array<float, 2> position_{}, speed_{};
  int ticks_ = 0;
};
