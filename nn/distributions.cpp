#include <limits>
#include <numbers>

#include <pullback/engine/error.h>
#include <pullback/engine/ops.h>
#include <pullback/nn/distributions.h>
#include <pullback/nn/losses.h>

namespace pullback {
namespace {

constexpr double kLogRootTwoPi = 0.91893853320467274178;
constexpr double kMasked = -std::numeric_limits<double>::infinity();

/// The expectation of `values` under the log-probabilities. A masked choice adds nothing, even if its value
/// is infinite, and the infinity is removed before the product so that no derivative meets it.
Tensor expectation(const Tensor& log_probs, const Tensor& values) {
  return sum(exp(log_probs) * where(log_probs == kMasked, 0, values), -1);
}

int64_t dimension_of(const Tensor& weights) {
  int64_t size = 1;
  while (size * (size + 3) / 2 < weights.count()) ++size;
  if (weights.shape() != Shape{size * (size + 3) / 2})
    fail("FullGaussian: d dimensions take a vector of d (d + 3) / 2 weights, but got ", describe(weights));
  return size;
}

/// Where the weights after the mean belong in the flattened factor.
Tensor factor_positions(int64_t size, Device device) {
  std::vector<int64_t> positions(size);
  for (int64_t row = 0; row < size; ++row) {
    positions[row] = row * size + row;
    for (int64_t column = 0; column < row; ++column) positions.push_back(row * size + column);
  }
  return tensor(positions, {std::ssize(positions)}, device);
}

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
  const Tensor log_slope = 2 * (std::numbers::ln2 - sample - softplus(-2 * sample));  // log(1 - tanh^2)
  return {tanh(sample), log_prob(sample) - sum(log_slope, -1)};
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

Tensor kl_divergence(const Distribution& p, const Distribution& q) {
  if (typeid(p) == typeid(q)) {
    if (typeid(p) == typeid(Gaussian))
      return kl_divergence(static_cast<const Gaussian&>(p), static_cast<const Gaussian&>(q));
    if (typeid(p) == typeid(Categorical))
      return kl_divergence(static_cast<const Categorical&>(p), static_cast<const Categorical&>(q));
  }
  fail("kl_divergence: the distributions must be both Gaussian or both Categorical");
}

FullGaussian::FullGaussian(Tensor weights)
    : weights_(std::move(weights)),
      size_(dimension_of(weights_)),
      mean_(slice(weights_, 0, 0, size_)),
      log_diagonal_(slice(weights_, 0, size_, 2 * size_)),
      lower_(reshape(scatter_add(concatenate({exp(log_diagonal_), below_diagonal()}, 0),
                                 factor_positions(size_, weights_.device()), 0, size_ * size_),
                     {size_, size_})) {}

FullGaussian FullGaussian::from_moments(const Tensor& mean, const Tensor& covariance) {
  constexpr double kRounding = 1e-5;
  const int64_t size = mean.count();
  if (mean.rank() != 1 || covariance.shape() != Shape{size, size})
    fail<InputError>("the mean is ", describe(mean), ", but the covariance is ", describe(covariance));
  if (!std::isfinite(max(abs(mean)).item())) fail<InputError>("the mean is not finite");
  if (max(abs(covariance - transpose(covariance))).item() > kRounding * max(abs(covariance)).item())
    fail<InputError>("the covariance is not symmetric");
  const Tensor entries = take(reshape(cholesky(covariance), {-1}), factor_positions(size, mean.device()), 0);
  if (!std::isfinite(sum(entries).item())) fail<InputError>("the covariance is not positive definite");
  return FullGaussian(
      concatenate({mean, log(slice(entries, 0, 0, size)), slice(entries, 0, size, entries.count())}, 0));
}

Tensor FullGaussian::below_diagonal() const { return slice(weights_, 0, 2 * size_, weights_.count()); }

Tensor FullGaussian::covariance() const { return matmul(lower_, lower_, {.b = true}); }

FullGaussian FullGaussian::with_log_diagonal(const Tensor& log_diagonal) const {
  require_same_shape("FullGaussian::with_log_diagonal", log_diagonal_, log_diagonal);
  return FullGaussian(concatenate({mean_, log_diagonal, below_diagonal()}, 0));
}

Tensor FullGaussian::log_prob(const Tensor& points) const {
  if (points.rank() != 2 || points.shape()[1] != size_)
    fail("FullGaussian::log_prob: needs rows of ", size_, " numbers, but got ", describe(points));
  const Tensor noise = solve_triangular(lower_, transpose(points - mean_));
  return -0.5 * sum(square(noise), 0) - sum(log_diagonal_ + kLogRootTwoPi);
}

FullGaussian::Draw FullGaussian::draw(Rng& rng) const {
  const std::span<const double> lower = lower_.data<double>(), log_diagonal = log_diagonal_.data<double>();
  Draw result{mean_.to_vector<double>(), 0};
  for (int64_t column = 0; column < size_; ++column) {
    const double noise = rng.normal();
    for (int64_t row = column; row < size_; ++row) result.point[row] += lower[row * size_ + column] * noise;
    result.log_prob -= 0.5 * noise * noise + log_diagonal[column] + kLogRootTwoPi;
  }
  return result;
}

Tensor kl_divergence(const FullGaussian& p, const FullGaussian& q) {
  require_same_shape("kl_divergence", p.mean_, q.mean_);
  const Tensor spread_and_gap = concatenate({p.lower_, expand_dims(p.mean_ - q.mean_, 1)}, 1);
  return 0.5 * (sum(square(solve_triangular(q.lower_, spread_and_gap))) - p.size_) +
         sum(q.log_diagonal_ - p.log_diagonal_);
}

}  // namespace pullback
