#pragma once

#include <cmath>

#include <pullback/pullback.h>

namespace pb = pullback;

/// Each of three steps pays 2 - (action - goal)^2, so the best action is the goal, which is the task.
struct Aim {
  double visibility = 1;  ///< With 0, the goal is hidden
  double goal = 0.5;

  static pb::Spec spec() {
    return {
        .observation = pb::Box(1), .action = pb::Box(1, -2, 2), .max_steps = 3, .task = pb::Box({-1}, {1})};
  }
  void set_task(pb::In task) { goal = task[0]; }
  void reset(pb::Rng&, pb::Out observation) { observation[0] = static_cast<float>(visibility * goal); }
  pb::Step step(pb::In action, pb::Rng& rng, pb::Out observation) {
    reset(rng, observation);
    return {.reward = 2 - std::pow(action[0] - goal, 2), .terminated = false, .truncated = false};
  }
  void draw(pb::Frame& frame) const {
    frame.centre = {.x = 0, .y = 0};
    frame.width = frame.height = 4;
    frame.seconds = 0.1;
    frame.traced = pb::Point{goal, 0};
    frame.rectangle({-2, -2}, {2, -1}, pb::Ink::solid);
    frame.polygon({{-2, 2}, {2, 2}, {0, 1}}, pb::Ink::scenery);
    frame.line({{-1, 0}, {1, 0}}, 0.1, pb::Ink::agent_shade);
    frame.circle({goal, 0}, 0.1, pb::Ink::goal);
  }
};
