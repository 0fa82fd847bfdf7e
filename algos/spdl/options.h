#pragma once

#include <pullback/algos/options.h>
#include <pullback/algos/spdl/step.h>
#include <pullback/algos/teacher.h>

namespace pullback {

/// A Gaussian over tasks, as a user gives it. A part that is empty takes its default.
struct TaskDistribution {
  std::vector<double> mean{};
  /// One variance for every coordinate, one for each, or a covariance matrix row by row.
  std::vector<double> variance{};

  /// The default start: anywhere in the box, with deviations of a tenth of its sides.
  static TaskDistribution somewhere_in(const TaskBounds& bounds, uint64_t seed);
  /// The default target: in the middle, with deviations of a quarter of its sides.
  static TaskDistribution covering(const TaskBounds& bounds);
};

/// docs/options.md explains each of these. There, most have "teacher_" before their names.
struct SpdlOptions {
  TaskDistribution initial{}, target{};
  int64_t update_frequency = 2048, update_offset = 12'288;
  PercentageAlpha alpha{};
  AlphaFunction alpha_function{};  ///< Takes the place of `alpha`
  bool use_avg_performance = false;
  double discount_factor = 0.99;

  double max_kl = 0.1;
  std::vector<double> std_lower_bound{};
  std::optional<double> kl_threshold{};
  int64_t max_context_buffer_size = 1000;
  bool reset_contexts = true;
  int64_t cg_iterations = 10, backtracks = 10;
  double cg_damping = 0.01, cg_tolerance = 1e-10;
  bool reference = false;

  uint64_t seed = 0;

  std::vector<Option> declare();
};

}  // namespace pullback
