#pragma once

#include <pullback/envs/classic/clamp.h>
#include <pullback/envs/environment.h>

namespace pullback {

/// The 2-D navigation of Finn et al. (2017): go from the origin to a goal that only the rewards reveal.
class Navigation2D {
 public:
  static constexpr const char* kName = "Navigation2D";

  static Spec spec() {
    return {.observation = Box(2), .action = Box(2, -1, 1), .max_steps = 100, .task = Box(2, -0.5, 0.5)};
  }

  void set_task(In goal) {
    for (int axis = 0; axis < 2; ++axis) goal_[axis] = goal[axis];
  }

  PULLBACK_SHARED void reset(Rng&, Out observation) {
    for (int axis = 0; axis < 2; ++axis) observation[axis] = position_[axis] = 0;
  }

  PULLBACK_SHARED Step step(In action, Rng&, Out observation) {
    for (int axis = 0; axis < 2; ++axis)
      observation[axis] = position_[axis] += kStride * detail::clamp(action[axis], -1.0F, 1.0F);
    const float dx = position_[0] - goal_[0], dy = position_[1] - goal_[1];
    return {-std::sqrt(dx * dx + dy * dy), std::fabs(dx) < kNear && std::fabs(dy) < kNear};
  }

  void draw(Frame& frame) const;

 private:
  static constexpr float kStride = 0.1F, kNear = 0.01F;

  float position_[2] = {}, goal_[2] = {0.5F, 0.5F};
};
static_assert(sizeof(Navigation2D) == 16,
              "Checkpoints hold these bytes, so the members and their order are fixed");

}  // namespace pullback
