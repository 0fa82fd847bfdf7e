#pragma once

#include <cstdint>
#include <functional>

namespace pullback::check {

/// What the rules say of a function of one variable, at 0.
struct Claim {
  double height, slope;
  double scale;  ///< The size that the slope would have, had its parts not cancelled by chance
  double noise;  ///< How far rounding may move a height
};

struct Measurement {
  enum class Verdict : std::uint8_t {
    agrees,
    differs,  ///< The function is smooth here, and has another slope
    rough,    ///< It has a kink, a jump or the edge of its domain here, so differences prove nothing
  };

  Verdict verdict;
  double slope, step;
};

/// Takes central differences with a step that shrinks until they agree with the claim, settle on another
/// value, or drown in rounding.
Measurement measure_slope(const std::function<double(double)>& height, Claim claim, double tolerance);

}  // namespace pullback::check
