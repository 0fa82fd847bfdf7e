#include <cmath>
#include <iomanip>
#include <numeric>

#include <pullback/bench/harness/checks.h>
#include <pullback/engine/ops.h>
#include <pullback/kernels/with_type.h>

namespace pullback::bench {

Numbers numbers(const Tensor& x) {
  return with_type(x.dtype(), [&]<class T>(T) {
    // A bool that was never written may hold any byte.
    std::vector<std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>> values(x.count());
    x.copy_to(values.data(), x.dtype());
    return Numbers(values.begin(), values.end());
  });
}

void require_close(const Numbers& actual, const Numbers& expected, Tolerance tolerance) {
  if (actual.size() != expected.size() || actual.empty())
    fail("there are ", actual.size(), " elements to check, and ", expected.size(), " expected");
  for (size_t i = 0; i < actual.size(); ++i) {
    const double allowed = tolerance.absolute + tolerance.relative * std::abs(expected[i]);
    if (std::abs(actual[i] - expected[i]) <= allowed && std::isfinite(allowed)) continue;
    fail(std::setprecision(9), "element ", i, " is ", actual[i], ", not ", expected[i]);
  }
}

void require_gradient(const Tensor& gradient, const std::function<Tensor(const Tensors&)>& loss,
                      const Tensors& weights, Activation activation) {
  // With ReLU the step must cross no kink, and float32 may put a unit on the other side of one than float64.
  const bool has_kinks = activation == Activation::relu;
  const double step = has_kinks ? 1e-11 : 1e-6, tolerance = has_kinks ? 1e-2 : 1e-4;
  const Numbers slopes = numbers(gradient);
  const auto slope_along = [&](const Numbers& direction) {
    return std::inner_product(slopes.begin(), slopes.end(), direction.begin(), 0.0);
  };
  const Tensor centre = cast(flatten(weights), DType::float64);
  const auto loss_at = [&](const Tensor& point) {
    return loss(unflatten(point.requires_grad(), weights)).item();
  };

  Generator generator(1, "directions", centre.device());
  Numbers claimed, measured;
  for (int i = 0; i < 2; ++i) {
    const Tensor direction = generator.normal(gradient.shape(), DType::float64);
    claimed.push_back(slope_along(numbers(direction)));
    measured.push_back((loss_at(centre + step * direction) - loss_at(centre - step * direction)) /
                       (2 * step));
  }
  require_close(claimed, measured, {.absolute = tolerance * std::sqrt(slope_along(slopes))});
}

}  // namespace pullback::bench
