#pragma once

#include <pullback/algos/policy.h>
#include <pullback/algos/policy/file.h>
#include <pullback/engine/ops.h>

namespace pullback::test {

/// The tensors that a file would hold of it, without their prefix.
inline Tensors stored_tensors(const Policy& policy) {
  return policy_file(policy, "").tensors.under("policy.");
}

/// An MLP policy, written out in numbers.
struct PlainPolicy {
  struct Layer {
    std::vector<float> weight, bias;
  };

  std::vector<Layer> layers;
  Activation activation;
  Space action;
  bool squashes = false;
  std::vector<float> shift{}, scale{};

  Policy::Live live() const {
    Tensors weights;
    std::vector<int64_t> widths;
    for (const auto& [weight, bias] : layers) {
      const int64_t width = std::ssize(bias);
      weights.add(text("actor.", widths.size(), ".weight"),
                  tensor(weight, {std::ssize(weight) / width, width}));
      weights.add(text("actor.", widths.size(), ".bias"), tensor(bias));
      widths.push_back(width);
    }
    const Mlp network("actor", weights["actor.0.weight"].shape()[0], {widths.begin(), widths.end() - 1},
                      widths.back(), activation);
    return {network, weights, action, squashes,
            shift.empty() ? std::nullopt : std::optional(Standardization{tensor(shift), tensor(scale)})};
  }
  Policy policy() const { return Policy::snapshot(live()); }
};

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
          make(false, Mlp("actor", 3, {5}, 2), Box(2, 2, 10), /*squashes=*/true),
          make(true, Mlp("actor", 3, {6, 5}, 5, Activation::elu), MultiDiscrete({2, 3}, {-1, 4})),
          make(false, Mlp("actor", 3, {6, 5}, 4, Activation::silu, {}, /*layer_norm=*/true), MultiBinary(2))};
}

}  // namespace pullback::test
