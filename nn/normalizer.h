#pragma once

#include <pullback/engine/named.h>

namespace pullback {

/// A fixed map to roughly zero mean and unit variance.
struct Standardization {
  static constexpr float kLimit = 10;  ///< Results are clipped to plus or minus this

  Tensor shift, scale;

  Tensor operator()(const Tensor& x) const;
};

/// The running mean and population variance of all the float32 rows that it has been shown.
class Normalizer {
 public:
  /// Until the first update, the mean is 0 and the variance 1.
  explicit Normalizer(const Shape& row, Device device = {});

  /// `rows` has one more axis than a row, in front. Nothing else changes the statistics. If an element is not
  /// finite, it throws `NonFiniteError` and they stay as they were.
  void update(const Tensor& rows);
  /// The same, from the float64 mean and population variance of so many rows.
  void update(int64_t added, const Tensor& added_mean, const Tensor& added_variance);

  /// A snapshot, which later updates do not change.
  Standardization current() const;
  Tensor operator()(const Tensor& x) const { return current()(x); }

  /// "count", "mean" and "variance" in float64, and the "shift" and "scale" that follow from them.
  const Variables& state() const { return state_; }

 private:
  Variables state_;
};

}  // namespace pullback
