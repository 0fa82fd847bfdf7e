#pragma once

#include <span>

namespace pullback {

struct Interval {
  double mean = 0, low = 0, high = 0;
};

/// The mean of independent values, and its 95% confidence interval by Student's t. One value gives no bounds,
/// so they are NaN.
Interval confidence_interval(std::span<const double> values);

}  // namespace pullback
