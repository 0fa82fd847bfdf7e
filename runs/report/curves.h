#pragma once

#include <filesystem>
#include <vector>

namespace pullback::report {

/// A run's metrics, few enough to draw. Each point is the mean of `rows_per_point` rows, and stands at the
/// last one's step.
struct Curves {
  static constexpr size_t kMostMetrics = 64, kMostPoints = 1000;

  struct Metric {
    std::string name;
    std::vector<double> values{};  ///< NaN where nothing was measured
  };

  std::vector<double> steps{};
  std::vector<Metric> metrics{};
  int64_t rows_per_point = 1;
  size_t metrics_left_out = 0;

  /// Null if there is no such metric.
  const Metric* find(std::string_view name) const;
};

/// Reads a metrics.csv of any length, and keeps about `most_values` numbers. The file may still be growing,
/// or have been through a spreadsheet. Throws `InputError`, with the line, if it is damaged.
Curves read_curves(const std::filesystem::path& file, size_t most_values);

/// Where a curve began and ended, and whether the difference stands out from its noise.
struct Trend {
  const char* verdict;  ///< "rose", "fell", "flat", or "unknown" if there are too few points
  double first, last;   ///< The first value, and the mean over the last tenth of the steps
};

Trend trend_of(const std::vector<double>& steps, const std::vector<double>& values);

}  // namespace pullback::report
