// Trains an agent of our own on Pendulum, and exits with 0 only if it learned. Given a folder, it logs and
// saves there, and continues from what it finds.
#include <iostream>

#include "sac.h"

int main(int argc, char** argv) try {
  const pb::BuiltInEnvironment& pendulum = pb::built_in_environment("Pendulum-v1");
  pb::Envs envs = pendulum.make(/*count=*/1, {.seed = 1});
  Sac sac(envs.spec(), /*seed=*/1);
  pb::train(sac, envs, {.steps = 15'000, .out = argc > 1 ? argv[1] : "", .resume = true});

  const double score =
      pb::evaluate(sac.policy(), pendulum.make(50, {.seed = 2}), /*episodes=*/100).mean_return;
  std::cout << "Mean return " << score << "; acting at random earns about -1200\n";
  return score > -250 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
