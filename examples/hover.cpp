// Teaches a drone to hover, and exits with 0 only if it learned.
#include <iostream>

#include <pullback/pullback.h>

namespace pb = pullback;

struct Hover {
  double height = 0, speed = 0;

  static pb::Spec spec() {
    return {.observation = pb::Box(2), .action = pb::Box(1, 0, 30), .max_steps = 200};
  }

  void reset(pb::Rng& rng, pb::Out observation) {
    height = rng.uniform(-1, 1);
    speed = 0;
    observe(observation);
  }

  pb::Step step(pb::In thrust, pb::Rng&, pb::Out observation) {
    speed += 0.02 * (thrust[0] - 9.8);
    height += 0.02 * speed;
    observe(observation);
    return {.reward = 1 - std::abs(height) / 3, .terminated = std::abs(height) > 3};
  }

  void observe(pb::Out observation) const {
    observation[0] = static_cast<float>(height);
    observation[1] = static_cast<float>(speed);
  }
};

int main() try {
  const auto make = [] { return Hover{}; };
  pb::Envs envs = pb::envs(make, /*count=*/16, {.seed = 1});
  pb::Ppo ppo(envs.spec(), {.rollout = 64, .epochs = 4, .lr = pb::linear(1e-3, 0), .seed = 1});
  pb::train(ppo, envs, {.steps = 200'000});

  const double score =
      pb::evaluate(ppo.policy(), pb::envs(make, 16, {.seed = 2}), /*episodes=*/100).mean_return;
  std::cout << "Mean return " << score << " of at most 200\n";
  return score > 180 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
