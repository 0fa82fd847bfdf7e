#pragma once

#include <optional>

#include <pullback/envs/space.h>
#include <pullback/nn/normalizer.h>

namespace pullback {

/// Turns raw observations into a network's inputs, as the space decides: choices become one-hot, because a
/// network would read their numbers as quantities. If it normalises, all are then standardised by their
/// running statistics.
class Encoder {
 public:
  /// What the names of its state begin with.
  static constexpr const char* kPrefix = "observation_normalizer.";

  Encoder(Space space, bool normalizes, Device device = {});

  /// The number of a network's inputs.
  int64_t size() const { return size_; }
  Tensor operator()(const Tensor& observations) const;
  /// The first half alone.
  Tensor one_hot(const Tensor& observations) const;

  /// Takes rows of raw observations into the statistics.
  void update(const Tensor& observations);
  /// Null unless it normalises.
  Normalizer* normalizer() { return normalizer_ ? &*normalizer_ : nullptr; }
  /// The statistics as they are now, for a policy.
  std::optional<Standardization> standardization() const;
  Variables state() const;

 private:
  Space space_;
  int64_t size_;
  std::optional<Normalizer> normalizer_;
  Variable is_off_;  ///< Loading weights that were learned on raw observations sets this.
};

}  // namespace pullback
