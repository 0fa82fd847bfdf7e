#pragma once

#include <optional>

#include <pullback/envs/space.h>
#include <pullback/nn/normalizer.h>

namespace pullback {

/// Turns raw observations into a network's inputs, as the space decides. Choices become one-hot, because a
/// network would read their numbers as quantities. Pixels are divided by their bound, and a mask is left out.
/// If it normalises, each element, and each image as a whole, is then standardised by its running statistics.
class Encoder {
 public:
  /// What the names of its state begin with.
  static constexpr const char* kPrefix = "observation_normalizer.";

  /// An image, or all that lies between two.
  struct Stretch {
    Space space;
    int64_t first, size, input, inputs,
        statistic;  ///< In an observation, in the inputs, and among the statistics
  };

  Encoder(const Space& space, bool normalizes, Device device = {});

  /// The number of a network's inputs.
  int64_t size() const { return stretches_.back().input + stretches_.back().inputs; }
  const std::vector<Stretch>& stretches() const { return stretches_; }
  bool has_images() const { return stretches_.size() > 1 || stretches_[0].space.is_image(); }

  Tensor operator()(const Tensor& observations) const;
  /// The same by these statistics, or by none.
  Tensor operator()(const Tensor& observations, const std::optional<Standardization>& by) const;
  /// Their action masks as bools, if they have any.
  Tensor masks(const Tensor& observations) const;

  /// For each row and each statistic, the float64 mean and variance of the elements that share it.
  std::pair<Tensor, Tensor> moments(const Tensor& observations) const;
  /// Takes rows of raw observations into the statistics.
  void update(const Tensor& observations);
  /// Null unless it normalises.
  Normalizer* normalizer() { return normalizer_ ? &*normalizer_ : nullptr; }
  /// The statistics as they are now, for a policy.
  std::optional<Standardization> standardization() const;
  Variables state() const;

 private:
  Tensor unscaled(const Tensor& observations, const Stretch& stretch) const;

  int64_t row_size_, mask_size_;
  std::vector<Stretch> stretches_;
  std::optional<Normalizer> normalizer_;
  Variable is_off_;  ///< Loading weights that were learned on raw observations sets this.
};

}  // namespace pullback
