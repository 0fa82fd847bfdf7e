#pragma once

#include <pullback/algos/policy.h>
#include <pullback/engine/ops.h>

namespace pullback::test {

/// Policies on three observations that between them use every feature.
inline std::vector<Policy> random_policies(Generator& generator) {
  const auto make = [&](bool standardized, const Mlp& network, const Space& action, bool squashes = false) {
    Policy::Live live{network, network.init(generator, 4), action, squashes};
    if (standardized) live.standardization = {generator.normal({3}), 0.5 + generator.uniform({3})};
    return Policy::snapshot(live);
  };
  constexpr float kNone = Box::kUnbounded;
  return {make(true, Mlp("actor", 3, {16, 9}, 1, Activation::tanh), Box(1, -2, 2)),
          make(false, Mlp("actor", 3, {7}, 3, Activation::relu), Box({2, -kNone, 0}, {10, kNone, kNone})),
          make(true, Mlp("actor", 3, {}, 4), Discrete(4)),
          make(false, Mlp("actor", 3, std::vector<int64_t>(11, 8), 2, Activation::relu), Discrete(2)),
          make(false, Mlp("actor", 3, {5}, 2), Box(2, 2, 10), /*squashes=*/true)};
}

}  // namespace pullback::test
