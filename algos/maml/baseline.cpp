#include <pullback/algos/maml/baseline.h>
#include <pullback/engine/ops.h>

namespace pullback {

Tensor linear_baseline(const Tensor& observations, const Tensor& returns, const Tensor& real) {
  constexpr double kLargestObservation = 10, kRidge = 1e-5, kRoundingRidge = 1e-12;
  const NoGrad constants;
  const Device device = returns.device();
  const int64_t steps = returns.shape()[0], episodes = returns.shape()[1], rows = returns.count();

  // Features are rows here, which keeps each one contiguous. Squares of squares need float64.
  const Tensor o = clip(cast(transpose(reshape(observations, {rows, -1})), DType::float64),
                        -kLargestObservation, kLargestObservation);
  const Tensor times = reshape(arange(steps, DType::float64, device) / steps, {steps, 1});
  const Tensor u = reshape(broadcast_to(times, {steps, episodes}), {1, rows});
  const Tensor features =
      where(reshape(real, {1, rows}), concatenate({o, o * o, u, u * u, u * u * u, full_like(u, 1)}, 0), 0);

  // The second part of the ridge outgrows rounding errors, so the factorisation cannot fail.
  const Tensor gram = matmul(features, features, {.b = true});
  const Tensor index = arange(gram.shape()[0], DType::int64, device);
  const Tensor diagonal = expand_dims(index, 0) == expand_dims(index, 1);
  const Tensor factor = cholesky(where(diagonal, gram * (1 + kRoundingRidge) + kRidge, gram));
  const Tensor moments = matmul(features, reshape(cast(where(real, returns, 0), DType::float64), {rows, 1}));
  const Tensor fit = solve_triangular(factor, solve_triangular(factor, moments), /*transposed=*/true);
  return reshape(cast(matmul(transpose(fit), features), returns.dtype()), returns.shape());
}

}  // namespace pullback
