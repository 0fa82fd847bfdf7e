#include <limits>
#include <numbers>

#include <pullback/engine/ops.h>
#include <pullback/engine/support/require.h>
#include <pullback/kernels/error.h>
#include <pullback/nn/distributions.h>
#include <pullback/nn/support/constants.h>

namespace pullback {
namespace {

constexpr double kMasked = -std::numeric_limits<double>::infinity();

/// The expectation of `values` under the log-probabilities. A masked choice adds nothing, even if its value
/// is infinite, and the infinity is removed before the product so that no derivative meets it.
Tensor expectation(const Tensor& log_probs, const Tensor& values) {
  return sum(exp(log_probs) * where(log_probs == kMasked, 0, values), -1);
}

/// log(1 - tanh^2)
Tensor log_slope_of_tanh(const Tensor& x) { return 2 * (std::numbers::ln2 - x - softplus(-2 * x)); }

}  // namespace

Gaussian::Gaussian(Tensor mean, const Tensor& log_std) : mean_(std::move(mean)), log_std_(log_std) {
  if (mean_.rank() == 0 ||
      (log_std.shape() != mean_.shape() && log_std.shape() != Shape{mean_.shape()[-1]})) {
    fail("Gaussian: the mean is ", describe(mean_),
         ", so log_std must have that shape or just its last axis, but is ", describe(log_std));
  }
}

Tensor Gaussian::noise(Generator& generator) const { return generator.normal(mean_.shape(), mean_.dtype()); }

Tensor Gaussian::from_noise(const Tensor& noise) const {
  require_same_shape("Gaussian::from_noise", mean_, noise);
  return mean_ + exp(log_std_) * noise;
}

Tensor Gaussian::log_prob(const Tensor& actions) const {
  require_same_shape("Gaussian::log_prob", mean_, actions);
  return sum(-0.5 * square((actions - mean_) * exp(-log_std_)) - (log_std_ + kLogRootTwoPi), -1);
}

Tensor Gaussian::entropy() const {
  const Tensor total = sum(log_std_ + (0.5 + kLogRootTwoPi), -1);
  return broadcast_to(total, mean_.shape().replacing(mean_.rank() - 1, mean_.rank(), {}));
}

Gaussian::Squashed Gaussian::squash(const Tensor& sample) const {
  return {tanh(sample), log_prob(sample) - sum(log_slope_of_tanh(sample), -1)};
}

Gaussian::Squashed Gaussian::squash_noise(const Tensor& noise) const {
  const Tensor sample = from_noise(noise);
  return {tanh(sample),
          -sum(0.5 * square(noise) + (log_std_ + kLogRootTwoPi) + log_slope_of_tanh(sample), -1)};
}

Tensor kl_divergence(const Gaussian& p, const Gaussian& q) {
  require_same_shape("kl_divergence", p.mean_, q.mean_);
  const Tensor log_ratio = p.log_std_ - q.log_std_;
  return sum(0.5 * (square((p.mean_ - q.mean_) * exp(-q.log_std_)) + exp(2 * log_ratio) - 1) - log_ratio, -1);
}

Categorical::Categorical(const Tensor& logits) {
  if (logits.rank() == 0 || logits.shape()[-1] < 2) {
    fail("Categorical: the logits ", describe(logits),
         " offer fewer than two choices, so every gradient would be 0");
  }
  log_probs_ = log_softmax(logits, -1);
}

// Gumbel noise: the largest perturbed logit is a sample.
Tensor Categorical::noise(Generator& generator) const {
  return -log(-log(generator.uniform(log_probs_.shape(), log_probs_.dtype())));
}

Tensor Categorical::from_noise(const Tensor& noise) const {
  require_same_shape("Categorical::from_noise", log_probs_, noise);
  return argmax(log_probs_ + noise, -1);
}

Tensor Categorical::mode() const { return argmax(log_probs_, -1); }

Tensor Categorical::log_prob(const Tensor& actions) const {
  const Shape& shape = log_probs_.shape();
  if (!is_integer(actions.dtype()) ||
      actions.shape() != shape.replacing(shape.rank() - 1, shape.rank(), {})) {
    fail("Categorical::log_prob: logits ", describe(log_probs_),
         " need one integer action for each row, but got ", describe(actions));
  }
  // Looking the actions up among the choices refuses any that is out of range.
  const Tensor choices = arange(shape[-1], actions.dtype(), actions.device());
  const Tensor chosen = expand_dims(take(choices, where(actions < 0, actions - shape[-1], actions), 0), -1);
  return sum(where(chosen == broadcast_to(choices, shape), log_probs_, 0), -1);
}

Tensor Categorical::entropy() const { return -expectation(log_probs_, log_probs_); }

Tensor kl_divergence(const Categorical& p, const Categorical& q) {
  require_same_shape("kl_divergence", p.log_probs_, q.log_probs_);
  return expectation(p.log_probs_, p.log_probs_ - q.log_probs_);
}

Tensor MultiCategorical::log_prob(const Tensor& actions) const { return sum(each_.log_prob(actions), -1); }

Tensor MultiCategorical::entropy() const { return sum(each_.entropy(), -1); }

Tensor kl_divergence(const MultiCategorical& p, const MultiCategorical& q) {
  return sum(kl_divergence(p.each_, q.each_), -1);
}

Tensor kl_divergence(const Distribution& p, const Distribution& q) {
  if (typeid(p) == typeid(q)) {
    if (typeid(p) == typeid(Gaussian))
      return kl_divergence(static_cast<const Gaussian&>(p), static_cast<const Gaussian&>(q));
    if (typeid(p) == typeid(Categorical))
      return kl_divergence(static_cast<const Categorical&>(p), static_cast<const Categorical&>(q));
    if (typeid(p) == typeid(MultiCategorical))
      return kl_divergence(static_cast<const MultiCategorical&>(p), static_cast<const MultiCategorical&>(q));
  }
  fail("kl_divergence: the distributions must be of one kind, such as both Gaussian or both Categorical");
}

}  // namespace pullback
