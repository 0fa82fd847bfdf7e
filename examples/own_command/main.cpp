// The whole command line, with one more environment:
//
//   own_command train ppo Hover --out hover && own_command eval hover
#include <pullback/cli/command_line.h>
#include <pullback/pullback.h>

namespace pb = pullback;

/// A drone that must hold its height. Its task is its mass, which it is not told.
struct Hover {
  double mass = 1, height = 0, speed = 0;

  static pb::Spec spec() {
    return {
        .observation = pb::Box(2), .action = pb::Box(1, 0, 30), .max_steps = 200, .task = pb::Box(1, 0.5, 2)};
  }

  void set_task(pb::In task) { mass = task[0]; }

  void reset(pb::Rng& rng, pb::Out observation) {
    height = rng.uniform(-1, 1);
    speed = 0;
    observe(observation);
  }

  pb::Step step(pb::In thrust, pb::Rng&, pb::Out observation) {
    speed += 0.02 * (thrust[0] / mass - 9.8);
    height += 0.02 * speed;
    observe(observation);
    return {.reward = 1 - std::abs(height) / 3, .terminated = std::abs(height) > 3};
  }

  void observe(pb::Out observation) const {
    observation[0] = static_cast<float>(height);
    observation[1] = static_cast<float>(speed);
  }

  void draw(pb::Frame& frame) const {
    frame.width = frame.height = 6;
    frame.seconds = 0.02;
    frame.line({{-3, 0}, {3, 0}}, 0, pb::Ink::goal);
    frame.rectangle({-0.4, height - 0.1}, {0.4, height + 0.1});
  }
};

int main(int argc, char** argv) {
  return pb::command_line(
      argc, argv,
      {.environments = {pb::named_environment("Hover", "hold a drone at a height", [] { return Hover{}; })},
       .presets = {
           {"ppo", "Hover", "steps = 200_000\nenvs = 16\nrollout = 64\nepochs = 4\nlr = [1e-3, 0]"}}});
}
