#include <cmath>
#include <numbers>
#include <numeric>

#include <pullback/runs/statistics.h>

namespace pullback {
namespace {

/// P(|t| < sqrt(freedom) tan(angle)), which for whole degrees of freedom is a finite series in the cosine.
double central_mass(double angle, size_t freedom) {
  const double cosine = std::cos(angle);
  const bool is_odd = freedom % 2 == 1;
  double sum = 0, term = is_odd ? cosine : 1;
  for (size_t power = freedom % 2; power + 2 <= freedom; power += 2) {
    sum += term;
    term *= cosine * cosine * static_cast<double>(power + 1) / static_cast<double>(power + 2);
  }
  sum *= std::sin(angle);
  return is_odd ? (angle + sum) * 2 / std::numbers::pi : sum;
}

double critical_t(size_t freedom) {
  double low = 0, high = std::numbers::pi / 2;
  for (int halving = 0; halving < 50; ++halving) {
    const double middle = std::midpoint(low, high);
    (central_mass(middle, freedom) < 0.95 ? low : high) = middle;
  }
  return std::sqrt(static_cast<double>(freedom)) * std::tan(high);
}

}  // namespace

Interval confidence_interval(std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  if (values.size() < 2) return {mean, std::nan(""), std::nan("")};
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  const double half_width = critical_t(values.size() - 1) * std::sqrt(squares / (count - 1) / count);
  return {mean, mean - half_width, mean + half_width};
}

}  // namespace pullback
