#pragma once

#include <iostream>

#include <pullback/algos/policy.h>

#include "game.h"

/// Lets a policy play, and says whether it has learned.
inline bool plays_well(const pullback::Policy& policy) {
  constexpr int kRounds = 100;
  Game game(/*seed=*/1000);
  std::array<float, Game::kSensors> sensors{};
  std::array<float, Game::kControls> force{};
  double total = 0;
  for (int round = 0; round < kRounds; ++round, game.restart()) {
    while (!game.is_over()) {
      game.sense(sensors);
      if (policy.act(sensors, force) != pullback::Policy::Status::ok) {
        std::cerr << "This policy cannot play this game\n";
        return false;
      }
      total += game.tick(force);
    }
  }
  std::cout << "Mean score " << total / kRounds << " of at most 100; doing nothing earns about 26\n";
  return total / kRounds > 75;
}
