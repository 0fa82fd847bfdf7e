#include <algorithm>
#include <cmath>

#include <pullback/algos/maml/baseline.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/rng.h>
#include <pullback/engine/support/stream_key.h>

namespace pullback {
namespace {

Tensor projected(const Tensor& rows) {
  const int64_t size = rows.shape()[1];
  if (size <= LinearFit::kMostInputs) return rows;
  Rng rng(stream_key(0, "baseline"));
  std::vector<float> signs(size * LinearFit::kMostInputs);
  for (float& sign : signs) sign = rng.integer(2) == 0 ? -1 : 1;
  const Tensor directions = cast(tensor(signs, {size, LinearFit::kMostInputs}, rows.device()), rows.dtype());
  return matmul(rows, directions / std::sqrt(size));
}

}  // namespace

// Features are rows here, which keeps each one contiguous. Squares of squares need float64.
Tensor LinearFit::features_of(const Tensor& observations, const Tensor& steps) const {
  constexpr double kLargestObservation = 10;
  const Tensor o = cast(transpose(projected(clip(observations, -kLargestObservation, kLargestObservation))),
                        DType::float64);
  const Tensor u = reshape(cast(steps, DType::float64) / shape_[0], {1, -1});
  return concatenate({o, o * o, u, u * u, u * u * u, full_like(u, 1)}, 0);
}

LinearFit::LinearFit(const Tensor& observations, const Tensor& targets, const Tensor& real)
    : shape_(targets.shape()), dtype_(targets.dtype()) {
  constexpr double kRidge = 1e-5, kRoundingRidge = 1e-12;
  const NoGrad constants;
  const Device device = targets.device();
  const Tensor steps = broadcast_to(expand_dims(arange(shape_[0], DType::float64, device), 1), shape_);
  features_ = where(reshape(real, {1, -1}), features_of(observations, steps), 0);

  // The second part of the ridge outgrows rounding errors, so the factorisation cannot fail.
  const Tensor gram = matmul(features_, features_, {.b = true});
  const Tensor index = arange(gram.shape()[0], DType::int64, device);
  const Tensor diagonal = expand_dims(index, 0) == expand_dims(index, 1);
  const Tensor factor = cholesky(where(diagonal, gram * (1 + kRoundingRidge) + kRidge, gram));
  const Tensor moments = matmul(features_, reshape(cast(where(real, targets, 0), DType::float64), {-1, 1}));
  coefficients_ = transpose(solve_triangular(factor, solve_triangular(factor, moments), /*transposed=*/true));
}

Tensor LinearFit::values() const { return reshape(cast(matmul(coefficients_, features_), dtype_), shape_); }

Tensor LinearFit::operator()(const Tensor& observations, const Tensor& steps) const {
  return reshape(cast(matmul(coefficients_, features_of(observations, steps)), dtype_), steps.shape());
}

}  // namespace pullback
