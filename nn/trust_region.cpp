#include <cmath>
#include <utility>

#include <pullback/engine/ops.h>
#include <pullback/engine/support/require.h>
#include <pullback/kernels/error.h>
#include <pullback/nn/trust_region.h>

namespace pullback {
namespace {

constexpr double kFlatGradient = 1e-10;

/// In float64, because the squares of float32 gradients can leave its range.
double inner_product(const Tensor& a, const Tensor& b) {
  return sum(cast(a, DType::float64) * cast(b, DType::float64)).item();
}

Tensor damped_product(const Curvature& curvature, const Tensor& vector, double damping) {
  const Tensor product = stop_gradient(curvature(vector));
  require_same_shape("the curvature's product", vector, product);
  return product + damping * vector;
}

void require_sound(const Tensor& vector, const TrustRegionOptions& options) {
  const auto require = [](bool holds, const char* rule) {
    if (!holds) fail<InputError>("trust region: ", rule);
  };
  if (vector.rank() != 1 || !is_float(vector.dtype()))
    fail("trust region: needs a flat vector of floats, but got ", describe(vector));
  require(options.max_kl > 0 && options.kl_slack > 0, "max_kl and kl_slack must be above 0");
  require(options.damping >= 0 && options.cg_tolerance >= 0, "damping and cg_tolerance must be at least 0");
  require(options.cg_iterations > 0 && options.backtracks > 0,
          "cg_iterations and backtracks must be at least 1");
  require(options.shrink > 0 && options.shrink < 1, "shrink must be above 0 and below 1");
}

}  // namespace

ConjugateGradient conjugate_gradient(const Curvature& curvature, const Tensor& b,
                                     const TrustRegionOptions& options) {
  require_sound(b, options);
  Tensor x = zeros_like(b), residual = stop_gradient(b), search = residual;
  double error = inner_product(residual, residual);
  int64_t iterations = 0;
  while (iterations < options.cg_iterations && error != 0) {
    const Tensor product = damped_product(curvature, search, options.damping);
    const double bend = inner_product(search, product);
    if (bend <= 0) break;  // The quadratic has no minimum along this direction.
    x = x + error / bend * search;
    residual = residual - error / bend * product;
    // TeachMyAgent's residual and first direction share their memory, so one overwrites the other.
    if (options.reference && iterations == 0) search = residual;
    const double previous = std::exchange(error, inner_product(residual, residual));
    search = residual + error / previous * search;
    ++iterations;
    if (!(error >= options.cg_tolerance)) break;
  }
  return {x, iterations};
}

TrustRegionStep trust_region_step(double objective, const Tensor& gradient, const Curvature& curvature,
                                  const std::function<TrustRegionStep::Trial(const Tensor& step)>& attempt,
                                  const TrustRegionOptions& options) {
  using Outcome = TrustRegionStep::Outcome;
  using Trial = TrustRegionStep::Trial;
  require_sound(gradient, options);
  const Tensor stay = zeros_like(gradient);
  const double slope = std::sqrt(inner_product(gradient, gradient));
  if (!std::isfinite(objective) || !std::isfinite(slope)) return {Outcome::non_finite, stay};
  if (slope < kFlatGradient) return {Outcome::flat, stay};

  const ConjugateGradient direction = conjugate_gradient(curvature, gradient, options);
  const Tensor& x = direction.solution;
  // At this length, the quadratic model of the KL reaches max_kl.
  double length =
      std::sqrt(2 * options.max_kl / inner_product(x, damped_product(curvature, x, options.damping)));
  if (!std::isfinite(length)) return {Outcome::non_finite, stay, direction};

  std::vector<Trial> trials;
  for (; std::ssize(trials) < options.backtracks; length *= options.shrink) {
    const Tensor step = length * x;
    const Trial trial = trials.emplace_back(attempt(step));
    const bool near = trial.kl <= options.kl_slack * options.max_kl;
    const bool no_worse = std::isfinite(trial.objective) && trial.objective >= objective;
    if (options.reference ? near || no_worse : near && no_worse)
      return {Outcome::accepted, step, direction, trials};
  }
  return {Outcome::rejected, stay, direction, trials};
}

}  // namespace pullback
