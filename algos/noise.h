#pragma once

#include <pullback/algos/options.h>
#include <pullback/engine/generator.h>
#include <pullback/engine/named.h>

namespace pullback {

/// Independent draws, or ones that wander and are drawn back to their mean.
enum class NoiseKind : std::uint8_t { gaussian, ornstein_uhlenbeck };

/// docs/options.md explains each of these.
struct NoiseOptions {
  NoiseKind kind = NoiseKind::gaussian;
  double mean = 0, std = 0.1, decay = 1, floor = 0;
  double attraction = 0.15, time_step = 1;

  std::vector<Option> declare();
};

/// Noise to add to actions, independent for each environment and each of an action's elements.
class ExplorationNoise {
 public:
  /// `shape` is [environments, action size].
  ExplorationNoise(const Shape& shape, const NoiseOptions& options, uint64_t seed, Device device = {});

  /// Moves on a step, and returns float32 of that shape.
  Tensor next();
  /// Takes one step of decay, if the flag says that the noise was used.
  void decay(const Tensor& was_used);
  /// Starts again from 0 in the environments whose flag is set.
  void reset(const Tensor& ended);

  /// What a checkpoint needs to continue the same noise.
  Variables state() const;

 private:
  NoiseOptions options_;
  Generator generator_;
  Variable deviation_, value_;
};

}  // namespace pullback
