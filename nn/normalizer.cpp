#include <pullback/engine/ops.h>
#include <pullback/nn/normalizer.h>

namespace pullback {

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
  constexpr double kVarianceFloor = 1e-8;
  const Variable &count = state_["count"], &centre = state_["mean"], &spread = state_["variance"];
  if (rows.rank() == 0 || rows.shape().replacing(0, 1, {}) != centre.shape()) {
    fail("Normalizer: each row must be ", centre.shape(), ", but the rows are ", describe(rows));
  }
  if (rows.shape()[0] == 0) return;
  check_finite(rows, "a row given to the Normalizer");
  // Chan, Golub and LeVeque's rule for merging two samples
  const Tensor wide = cast(stop_gradient(rows), DType::float64);
  const int64_t added = rows.shape()[0];
  count.assign(count + added);
  const Tensor share = added / count, gap = mean(wide, 0) - centre;
  spread.assign((1 - share) * (spread + share * square(gap)) + share * variance(wide, 0));
  centre.assign(centre + share * gap);
  state_["shift"].assign(cast(centre, DType::float32));
  state_["scale"].assign(cast(1 / sqrt(spread + kVarianceFloor), DType::float32));
}

}  // namespace pullback
