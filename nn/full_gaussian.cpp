#include <pullback/engine/ops.h>
#include <pullback/engine/support/require.h>
#include <pullback/nn/full_gaussian.h>
#include <pullback/nn/support/constants.h>

namespace pullback {
namespace {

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

FullGaussian::Sample FullGaussian::sample(Rng& rng) const {
  const std::span<const double> lower = lower_.data<double>(), log_diagonal = log_diagonal_.data<double>();
  Sample result{mean_.to_vector<double>(), 0};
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
