#pragma once

#include <pullback/envs/box2d/bipedal_walker.h>

namespace pullback {

/// TeachMyAgent's Stump Tracks (Romac et al., 2021): the walker on level ground with stumps. A task is their
/// mean height and their spacing, which the walker sees only through its lidar.
class StumpTracks {
 public:
  static constexpr const char* kName = "StumpTracks";

  static Spec spec() {
    Spec walking = BipedalWalker::spec();
    walking.max_steps = 2000;
    walking.task = Space(Box({0, 0}, {3, 6}));
    return walking;
  }

  void set_task(In task) {
    height_ = task[0];
    spacing_ = task[1];
  }
  void reset(Rng& rng, Out observation) {
    walker_.start(walker::StumpCourse::sample(height_, spacing_, rng), observation);
  }
  Step step(In action, Rng& rng, Out observation) { return walker_.step(action, rng, observation); }
  void draw(Frame& frame) const { walker_.draw(frame); }

 private:
  BipedalWalker walker_;
  double height_ = 1.5, spacing_ = 3;
};

}  // namespace pullback
