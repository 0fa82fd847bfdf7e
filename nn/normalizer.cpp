#include <limits>

#include <pullback/engine/ops.h>
#include <pullback/nn/normalizer.h>

namespace pullback {

namespace {

/// Nothing is added to the variance, so the unit does not matter. A constant is measured by its own size.
Tensor scale_for(const Tensor& mean, const Tensor& variance) {
  const Tensor size = where(variance > 0, sqrt(variance), where(mean == 0, 1, abs(mean)));
  return cast(minimum(1 / size, std::numeric_limits<float>::max()), DType::float32);
}

/// That of release 0.1. Weights that were learned with it need it for as long as it makes a difference.
Tensor floored_scale_for(const Tensor& variance) { return cast(1 / sqrt(variance + 1e-8), DType::float32); }

}  // namespace

Tensor Standardization::operator()(const Tensor& x) const {
  return clip((x - shift) * scale, -kLimit, kLimit);
}

Normalizer::Normalizer(const Shape& row, Device device)
    : state_(variables({{"count", zeros({}, DType::float64, device)},
                        {"mean", zeros(row, DType::float64, device)},
                        {"variance", ones(row, DType::float64, device)},
                        {"shift", zeros(row, DType::float32, device)},
                        {"scale", ones(row, DType::float32, device)}})) {}

Standardization Normalizer::current() const { return {state_["shift"], state_["scale"]}; }

void Normalizer::update(const Tensor& rows) {
  if (const Shape& row = state_["mean"].shape(); rows.rank() == 0 || rows.shape().replacing(0, 1, {}) != row)
    fail("Normalizer: each row must be ", row, ", but the rows are ", describe(rows));
  if (rows.shape()[0] == 0) return;
  check_finite(rows, "a row given to the Normalizer");
  const Tensor wide = cast(stop_gradient(rows), DType::float64);
  update(rows.shape()[0], mean(wide, 0), variance(wide, 0));
}

// Chan, Golub and LeVeque's rule for merging two samples
void Normalizer::update(int64_t added, const Tensor& added_mean, const Tensor& added_variance) {
  const Variable &count = state_["count"], &centre = state_["mean"], &spread = state_["variance"],
                 &scale = state_["scale"];
  const Tensor has_floor = (scale == floored_scale_for(spread)) & (scale != scale_for(centre, spread));
  count.assign(count + added);
  const Tensor share = added / count, gap = added_mean - centre;
  spread.assign((1 - share) * (spread + share * square(gap)) + share * added_variance);
  centre.assign(centre + share * gap);
  state_["shift"].assign(cast(centre, DType::float32));
  scale.assign(where(has_floor, floored_scale_for(spread), scale_for(centre, spread)));
}

}  // namespace pullback
