#pragma once

#include <cfloat>
#include <cmath>

#include <pullback/kernels/dtype.h>

namespace pullback::kernels {

/// The functions that elementwise formulas call, for one number at a time.
template <class T>
struct ScalarMath {
  static PULLBACK_SHARED T floor(T a) { return std::floor(a); }
  static PULLBACK_SHARED T sqrt(T a) { return std::sqrt(a); }

  static PULLBACK_SHARED T log(T a) { return std::log(a); }
  static PULLBACK_SHARED T log1p(T a) { return std::log1p(a); }
  static PULLBACK_SHARED T tanh(T a) { return std::tanh(a); }
  static PULLBACK_SHARED T sin(T a) { return std::sin(a); }
  static PULLBACK_SHARED T cos(T a) { return std::cos(a); }
  static PULLBACK_SHARED T pow(T a, T b) { return std::pow(a, b); }
  static PULLBACK_SHARED T smallest_normal() { return static_cast<T>(sizeof(T) == 4 ? FLT_MIN : DBL_MIN); }
  static PULLBACK_SHARED bool is_nan(T a) { return a != a; }  // NOLINT(misc-redundant-expression)

  /// Results too small to be normal are 0.
  static PULLBACK_SHARED T exp(T a) {
    const T power = std::exp(a);
    return power < smallest_normal() ? 0 : power;
  }

  static PULLBACK_SHARED T abs(T a) {
    if constexpr (std::is_floating_point_v<T>) return std::fabs(a);
    return a < 0 ? -a : a;
  }

  /// These two are NumPy's. The remainder has the divisor's sign, and between integers a divisor of 0 gives
  /// 0.
  static PULLBACK_SHARED T remainder(T a, T b) {
    const T rest = truncated_remainder(a, b);
    if constexpr (std::is_floating_point_v<T>) {
      if (rest == 0) return std::copysign(T{}, b);
    }
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
  }

  static PULLBACK_SHARED T floor_divide(T a, T b) {
    const T rest = truncated_remainder(a, b), borrowed = rest != 0 && (rest < 0) != (b < 0) ? 1 : 0;
    if constexpr (std::is_floating_point_v<T>) {
      // Flooring a / b would not agree with the remainder where that quotient rounds up to a whole number.
      const T nearly = (a - rest) / b - borrowed, whole = std::floor(nearly);
      if (b == 0) return a / b;
      return nearly == 0                            ? std::copysign(T{}, a / b)
             : nearly - whole > static_cast<T>(0.5) ? whole + 1
                                                    : whole;
    } else {
      if (b == -1) return static_cast<T>(0 - static_cast<uint64_t>(a));  // Dividing the lowest would trap.
      return b == 0 ? 0 : a / b - borrowed;
    }
  }

 private:
  static PULLBACK_SHARED T truncated_remainder(T a, T b) {
    if constexpr (std::is_floating_point_v<T>) {
      return std::fmod(a, b);
    } else {
      return b == 0 || b == -1 ? 0 : a % b;
    }
  }
};

/// A cast with no undefined cases: floats saturate to an integer's range, and NaN becomes 0.
template <class To, class From>
PULLBACK_SHARED To convert(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_same_v<To, std::uint8_t>) {
    value = value > 0 ? value : 0;
    value = value < 255 ? value : 255;
  }
  if constexpr (std::is_floating_point_v<From> && std::is_signed_v<To> && std::is_integral_v<To>) {
    constexpr auto kTop = static_cast<To>(~uint64_t{0} >> (65 - 8 * sizeof(To)));
    if (ScalarMath<From>::is_nan(value)) return 0;
    if (value >= static_cast<From>(kTop)) return kTop;
    if (value <= static_cast<From>(-kTop - 1)) return -kTop - 1;
  }
  return static_cast<To>(value);
}

}  // namespace pullback::kernels
