#pragma once

#include <cmath>

#include <pullback/kernels/philox.h>

namespace pullback {

/// Random numbers one at a time, for environments. Its whole state is its sixteen bytes, so a copy draws the
/// same numbers again.
class Rng {
 public:
  Rng() = default;
  /// Each key has its own stream.
  PULLBACK_SHARED explicit Rng(uint64_t key) : key_(key) {}

  /// Between the two bounds.
  PULLBACK_SHARED double uniform(double low = 0, double high = 1) {
    return low + (high - low) * kernels::uniform_value<double>(next(), 0);
  }
  /// Gaussian, with this mean and standard deviation.
  PULLBACK_SHARED double normal(double mean = 0, double deviation = 1) {
    const kernels::RandomBlock bits = next();
    const double radius = std::sqrt(-2 * std::log(kernels::uniform_value<double>(bits, 0)));
    return mean + deviation * radius * std::cos(6.283185307179586 * kernels::uniform_value<double>(bits, 1));
  }
  /// One of 0 ... bound - 1, for a positive bound.
  PULLBACK_SHARED int64_t integer(int64_t bound) {
    return static_cast<int64_t>(kernels::wide_word(next(), 0) % static_cast<uint64_t>(bound));
  }

 private:
  PULLBACK_SHARED kernels::RandomBlock next() { return kernels::philox(key_, draws_++, 0); }

  uint64_t key_ = 0, draws_ = 0;
};
static_assert(sizeof(Rng) == 16, "Checkpoints hold these bytes");

}  // namespace pullback
