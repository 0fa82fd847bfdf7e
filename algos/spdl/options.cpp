#include <pullback/algos/options.h>
#include <pullback/algos/spdl/options.h>
#include <pullback/algos/spdl/resolve.h>
#include <pullback/engine/support/stream_key.h>

namespace pullback {
namespace {

std::vector<double> variances_across(const TaskBounds& bounds, double share) {
  constexpr double kWhereFixed = 1e-6;
  std::vector<double> variances(bounds.size());
  for (int64_t i = 0; i < bounds.size(); ++i) {
    const double deviation = share * (bounds.high()[i] - bounds.low()[i]);
    variances[i] = deviation == 0 ? kWhereFixed : deviation * deviation;
  }
  return variances;
}

FullGaussian gaussian_of(const char* name, const TaskDistribution& given, const TaskDistribution& fallback,
                         const TaskBounds& bounds) {
  const std::vector<double>& centre = given.mean.empty() ? fallback.mean : given.mean;
  const Tensor spread = tensor(given.variance.empty() ? fallback.variance : given.variance);
  const int64_t size = bounds.size(), count = spread.count();
  bounds.require_task(centre, text(name, "_mean"));
  if (count != 1 && count != size && count != size * size)
    fail<InputError>(name, "_variance must have 1, ", size, " or ", size * size, " elements, not ", count);
  const Tensor index = expand_dims(arange(size), 0);
  try {
    return FullGaussian::from_moments(tensor(centre), count == size * size
                                                          ? reshape(spread, {size, size})
                                                          : where(index == transpose(index), spread, 0));
  } catch (const InputError& error) {
    fail<InputError>(name, "_variance: ", error.what());
  }
}

}  // namespace

TaskDistribution TaskDistribution::somewhere_in(const TaskBounds& bounds, uint64_t seed) {
  Rng rng(stream_key(seed, "initial tasks"));
  return {bounds.uniform(rng), variances_across(bounds, 0.1)};
}

TaskDistribution TaskDistribution::covering(const TaskBounds& bounds) {
  return {bounds.rescale(std::vector(bounds.size(), 0.5)), variances_across(bounds, 0.25)};
}

std::vector<Option> SpdlOptions::declare() {
  return {
      {"initial_task_mean", &initial.mean, "the first distribution's mean; if empty, a random task",
       kAnyNumber},
      {"initial_task_variance", &initial.variance,
       "its variance, one for each element, or its covariance row by row; if empty, (range / 10)^2",
       kAnyNumber},
      {"target_task_mean", &target.mean, "the target distribution's mean; if empty, the middle of the bounds",
       kAnyNumber},
      {"target_task_variance", &target.variance, "as initial_task_variance; if empty, (range / 4)^2",
       kAnyNumber},
      {"teacher_update_frequency", &update_frequency, "steps between the teacher's updates", {1, 1e15}},
      {"teacher_update_offset", &update_offset, "steps before the teacher's first update", {0, 1e15}},
      {"alpha_offset", &alpha.offset, "the first of the teacher's updates that is drawn towards the target"},
      {"alpha_percentage", &alpha.percentage,
       "the penalty for missing the target, as a multiple of the performance"},
      {"use_avg_performance", &use_avg_performance,
       "take the performance from recent discounted returns, and not from the critic"},
      {"teacher_discount_factor", &discount_factor,
       "the discount of those returns, and of eval's discounted_return", kFraction},
      {"teacher_max_kl", &max_kl, "the KL divergence that one of the teacher's steps aims at", kPositive},
      {"std_lower_bound", &std_lower_bound,
       "a floor for the deviations: one, or one for each element; empty is off"},
      {"kl_threshold", &kl_threshold, "the floor holds while the KL divergence to the target is above this"},
      {"max_context_buffer_size",
       &max_context_buffer_size,
       "how many of the latest episodes the teacher keeps",
       {1, 1e7}},
      {"reset_contexts", &reset_contexts, "forget those episodes after each of the teacher's updates"},
      {"teacher_cg_iterations", &cg_iterations, "the most iterations of conjugate gradient", {1, 10'000}},
      {"teacher_cg_damping", &cg_damping, "added to the diagonal of the KL divergence's Hessian"},
      {"teacher_cg_tolerance", &cg_tolerance, "conjugate gradient stops at this squared residual"},
      {"teacher_backtracks",
       &backtracks,
       "the most steps that the line search tries, each half the last",
       {1, 1000}},
      {"teacher_reference", &reference, "reproduce TeachMyAgent's update, with its faults"},
  };
}

FullGaussian initial_gaussian(const SpdlOptions& options, const TaskBounds& bounds) {
  return gaussian_of("initial_task", options.initial, TaskDistribution::somewhere_in(bounds, options.seed),
                     bounds);
}

FullGaussian target_gaussian(const SpdlOptions& options, const TaskBounds& bounds) {
  return gaussian_of("target_task", options.target, TaskDistribution::covering(bounds), bounds);
}

detail::SpdlOptimizer spdl_optimizer(const SpdlOptions& options, const TaskBounds& bounds) {
  const TrustRegionOptions region{.max_kl = options.max_kl,
                                  .damping = options.cg_damping,
                                  .cg_iterations = options.cg_iterations,
                                  .cg_tolerance = options.cg_tolerance,
                                  .backtracks = options.backtracks,
                                  .shrink = 0.5,
                                  .kl_slack = 1.5,
                                  .reference = options.reference};
  if (options.std_lower_bound.empty() && !options.kl_threshold) return {region, std::nullopt};
  if (!options.kl_threshold)
    fail<InputError>("std_lower_bound needs a kl_threshold, below which it stops holding");
  if (options.std_lower_bound.empty())
    fail<InputError>("kl_threshold does nothing without a std_lower_bound");
  if (options.std_lower_bound.size() > 1) bounds.require_task(options.std_lower_bound, "std_lower_bound");
  return {region, detail::SpreadFloor{log(tensor(options.std_lower_bound)), *options.kl_threshold}};
}

}  // namespace pullback
