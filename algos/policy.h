#pragma once

#include <optional>

#include <pullback/envs/environment.h>
#include <pullback/nn/mlp.h>
#include <pullback/nn/normalizer.h>

namespace pullback {

/// Maps a network's [-1, 1] onto a box of actions. An element that lacks a bound is not scaled.
struct ActionScale {
  explicit ActionScale(const Space& space);

  /// In the environment's units, and clipped to its bounds.
  Tensor operator()(const Tensor& unit) const;

  std::vector<float> centre, radius, low, high;
};

/// A trained agent's deterministic behaviour: raw observations in, the environment's actions out.
struct Policy {
  std::optional<Standardization> standardization;
  Mlp network;
  Tensors weights;
  Space action;
  bool squashes = false;  ///< Whether continuous outputs pass through tanh

  /// A copy on the CPU, with constant weights, and only those that its network uses.
  static Policy snapshot(const Policy& live);

  int64_t observation_size() const { return network.sizes().front(); }
  /// Takes float32[..., observation size]. A discrete action is its index, as one float.
  Tensor operator()(const Tensor& observations) const;
};

}  // namespace pullback
