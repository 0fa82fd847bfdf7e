#include <pullback/algos/spdl/step.h>
#include <pullback/autodiff/derivatives.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/support/require.h>

namespace pullback {

using detail::spdl_step_kl;
using detail::SpdlOptimizer;
using detail::SpreadFloor;

Tensors spdl_objective(const Tensor& weights, const SpdlBatch& batch) {
  const FullGaussian distribution(weights);
  const Tensor log_probs = distribution.log_prob(batch.tasks);
  require_same_shape("spdl_objective", log_probs, batch.log_probs);
  require_same_shape("spdl_objective", log_probs, batch.values);
  const Tensor ratio = exp(log_probs - batch.log_probs);
  const Tensor expected_value = mean(ratio * batch.values);
  const Tensor target_kl = kl_divergence(distribution, FullGaussian(batch.target));
  return {{"objective", expected_value - batch.alpha * target_kl},
          {"expected_value", expected_value},
          {"target_kl", target_kl},
          {"effective_task_share", square(mean(ratio)) / mean(square(ratio))}};
}

SpdlOptimizer::SpdlOptimizer(const TrustRegionOptions& region, std::optional<SpreadFloor> floor)
    : region_(region),
      floor_(std::move(floor)),
      curvature_(
          [](const Tensor& weights, const Tensor& vector) {
            return hvp(spdl_step_kl(weights, stop_gradient(weights)), weights, vector);
          },
          {.name = "spdl.curvature"}) {}

SpdlOptimizer::Result SpdlOptimizer::step(const Tensor& weights, const SpdlBatch& batch) {
  const NoGrad recording(false);
  const Tensor start = stop_gradient(weights), tracked = weights.requires_grad("weights");
  const Tensor objective = spdl_objective(tracked, batch)["objective"];
  const Tensor gradient = grad(objective, tracked, {.create_graph = false});

  const auto attempt = [&](const Tensor& step) {
    // TeachMyAgent applies the floor only afterwards, so that it escapes the trust region.
    const Tensor tried = region_.reference ? start + step : floored(start + step, batch.target);
    return TrustRegionStep::Trial{spdl_objective(tried, batch)["objective"].item(),
                                  spdl_step_kl(tried, start).item()};
  };
  const TrustRegionStep search = trust_region_step(
      objective.item(), gradient, [&](const Tensor& vector) { return curvature_(start, vector); }, attempt,
      region_);
  const bool moves = search.accepted() || region_.reference;
  return {moves ? floored(start + search.step, batch.target) : start, gradient, search};
}

Tensor SpdlOptimizer::floored(const Tensor& weights, const Tensor& target) const {
  if (!floor_) return weights;
  const FullGaussian distribution(weights);
  if (kl_divergence(distribution, FullGaussian(target)).item() <= floor_->kl_threshold) return weights;
  return distribution.with_log_diagonal(maximum(distribution.log_diagonal(), floor_->log_diagonal)).weights();
}

double PercentageAlpha::operator()(int64_t update, double performance, double target_kl) const {
  constexpr double kLargest = 1e5, kLeastKl = 1e-10;
  if (update < offset) return 0;
  return std::min(percentage * std::max(performance, 0.0) / std::max(target_kl, kLeastKl), kLargest);
}

}  // namespace pullback
