#include <algorithm>
#include <cmath>
#include <limits>

#include <pullback/autodiff/check/differences.h>

namespace pullback::check {
namespace {

constexpr double kShrink = 8, kEpsilon = std::numeric_limits<double>::epsilon();
constexpr int kMostSteps = 28;

struct Difference {
  double slope = std::nan("");
  double gap = std::nan("");  ///< Between the two sides' slopes. At a kink it does not shrink with the step.
  double blur = 0;            ///< How far rounding may move the slope
};

Difference difference(const std::function<double(double)>& height, const Claim& claim, double step) {
  const double up = height(step), down = height(-step);
  if (!std::isfinite(up - down)) return {};
  const double noise = claim.noise + 4 * kEpsilon * (std::abs(up) + std::abs(down));
  return {(up - down) / (2 * step), (up - 2 * claim.height + down) / step, noise / step};
}

/// Whether two steps give one slope, the same on both sides, far more closely than this error.
bool is_smooth(const Difference& coarse, const Difference& fine, double error) {
  const auto size = [](const Difference& d) { return std::abs(d.slope) + std::abs(d.gap); };
  const bool is_growing = size(fine) > 2 * size(coarse) + 4 * fine.blur;
  const double lasting_gap = (kShrink * fine.gap - coarse.gap) / (kShrink - 1);
  return !is_growing && std::abs(fine.slope - coarse.slope) + fine.blur <= 1e-2 * error &&
         std::abs(lasting_gap) <= 1e-3 * error + 4 * fine.blur;
}

/// Truncation grows with the square of the step, and rounding with its inverse.
double balanced_step(const Claim& claim) {
  constexpr double kShortest = 1e-6, kLongest = 1e-2;
  return claim.scale > 0 ? std::clamp(std::cbrt(claim.noise / claim.scale), kShortest, kLongest) : kLongest;
}

}  // namespace

Measurement measure_slope(const std::function<double(double)>& height, Claim claim, double tolerance) {
  using enum Measurement::Verdict;
  double step = balanced_step(claim);
  Difference last;
  for (int tries = 1;; ++tries, step /= kShrink) {
    const Difference now = difference(height, claim, step);
    // Where the rules say that nothing moves, as for x³ at 0, only the differences can set a scale.
    if (claim.scale == 0 && std::isfinite(now.slope)) {
      claim.scale = std::abs(now.slope);
      claim.noise += kEpsilon * claim.scale;
    }
    const double error = std::abs(now.slope - claim.slope), allowed = tolerance * claim.scale + now.blur;
    const double extrapolated = now.slope + (now.slope - last.slope) / (kShrink * kShrink - 1);
    if (error <= allowed || std::abs(extrapolated - claim.slope) <= allowed) return {agrees, now.slope, step};

    // A claim far steeper than any difference may be of a feature narrower than the step.
    const bool may_step_over = std::abs(now.slope) < 1e-2 * std::abs(claim.slope) &&
                               kShrink * now.blur < 1e-3 * error && tries < kMostSteps;
    if (!may_step_over && is_smooth(last, now, error)) return {differs, extrapolated, step};

    // Going on would let rounding excuse the error. At a jump the two grow together, until the step is lost.
    const bool is_closing = error < std::abs(last.slope - claim.slope) / 2 || std::isnan(last.slope);
    const double to_resolve = step < 1e-11 ? std::min(error, claim.scale) : error;
    if (tries == kMostSteps || (!is_closing && 2 * kShrink * now.blur > to_resolve))
      return {rough, now.slope, step};
    last = now;
  }
}

}  // namespace pullback::check
