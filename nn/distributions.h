#pragma once

#include <pullback/engine/generator.h>

namespace pullback {

/// A batch of distributions over actions. Log-probabilities and entropies have the batch's shape: the
/// action's own axis is already summed. These are cheap values, so make one afresh from the current weights
/// each time.
class Distribution {
 public:
  virtual ~Distribution() = default;

  Tensor sample(Generator& generator) const { return from_noise(noise(generator)); }
  /// `sample` in two halves, so that noise can be drawn in bulk.
  virtual Tensor noise(Generator& generator) const = 0;
  virtual Tensor from_noise(const Tensor& noise) const = 0;

  /// The likeliest action.
  virtual Tensor mode() const = 0;
  virtual Tensor log_prob(const Tensor& actions) const = 0;
  virtual Tensor entropy() const = 0;
};

/// Independent Gaussians along the last axis. Gradients flow through its samples.
class Gaussian final : public Distribution {
 public:
  /// `log_std` has the mean's shape, or just its last axis.
  Gaussian(Tensor mean, const Tensor& log_std);

  Tensor noise(Generator& generator) const override;
  Tensor from_noise(const Tensor& noise) const override;
  Tensor mode() const override { return mean_; }
  Tensor log_prob(const Tensor& actions) const override;
  Tensor entropy() const override;

  struct Squashed {
    Tensor actions, log_prob;
  };
  /// tanh of a sample, and the log-density of that. It stays exact where tanh saturates.
  Squashed squash(const Tensor& sample) const;
  /// The same for the sample that this noise gives. It stays exact however narrow the distribution is.
  Squashed squash_noise(const Tensor& noise) const;

  friend Tensor kl_divergence(const Gaussian& p, const Gaussian& q);

 private:
  Tensor mean_, log_std_;
};

/// A choice along the last axis of its logits, as an int64 index. A logit of -inf masks that choice.
class Categorical final : public Distribution {
 public:
  explicit Categorical(const Tensor& logits);

  Tensor noise(Generator& generator) const override;
  Tensor from_noise(const Tensor& noise) const override;
  Tensor mode() const override;
  Tensor log_prob(const Tensor& actions) const override;
  Tensor entropy() const override;

  friend Tensor kl_divergence(const Categorical& p, const Categorical& q);

 private:
  Tensor log_probs_;
};

/// Several independent choices, whose logits are [..., choices, alternatives], as int64[..., choices].
class MultiCategorical final : public Distribution {
 public:
  explicit MultiCategorical(const Tensor& logits) : each_(logits) {}

  Tensor noise(Generator& generator) const override { return each_.noise(generator); }
  Tensor from_noise(const Tensor& noise) const override { return each_.from_noise(noise); }
  Tensor mode() const override { return each_.mode(); }
  Tensor log_prob(const Tensor& actions) const override;
  Tensor entropy() const override;

  friend Tensor kl_divergence(const MultiCategorical& p, const MultiCategorical& q);

 private:
  Categorical each_;
};

/// KL(p || q), with the batch's shape.
Tensor kl_divergence(const Gaussian& p, const Gaussian& q);
Tensor kl_divergence(const Categorical& p, const Categorical& q);
Tensor kl_divergence(const MultiCategorical& p, const MultiCategorical& q);
/// For two distributions of one kind.
Tensor kl_divergence(const Distribution& p, const Distribution& q);

}  // namespace pullback
