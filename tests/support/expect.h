#pragma once

#include <gtest/gtest.h>

#include <pullback/engine/ops.h>
#include <pullback/kernels/error.h>

namespace pullback::test {

/// The device under test. Each test program's `main` chooses it, so the same tests serve every back end.
Device device();

/// Float64 on the device under test.
Tensor reals(const std::vector<double>& values, const Shape& shape);
inline Tensor reals(const std::vector<double>& values) { return reals(values, {std::ssize(values)}); }

/// Any tensor's elements, as float64.
std::vector<double> values(const Tensor& x);

/// Each element must be within `tolerance` times max(1, |expected|). Infinities and NaN must match exactly.
testing::AssertionResult close(const Tensor& actual, const std::vector<double>& expected,
                               double tolerance = 1e-12);
/// The shapes and types must match too.
testing::AssertionResult all_close(const Tensor& actual, const Tensor& expected, double tolerance = 1e-12);
inline testing::AssertionResult identical(const Tensor& actual, const Tensor& expected) {
  return all_close(actual, expected, 0);
}

/// Stricter than `identical`: the signs of zeros and every bit of an int64 count. Any NaN matches any other.
testing::AssertionResult same_bits(const Tensor& actual, const Tensor& expected);
/// What a compiled result owes the eager one: the same bits on the host, and rounding errors elsewhere.
testing::AssertionResult matches_eager(const Tensor& compiled, const Tensor& eager);

/// Whether the device under test is the host.
bool on_host();

/// A vector of int64 on the device under test.
Tensor integers(const std::vector<int64_t>& values);

/// `f` must throw a `Kind` whose message holds each of the fragments.
template <class Kind = Error, class F>
testing::AssertionResult throws(F&& f, std::initializer_list<std::string_view> fragments) {
  try {
    f();
  } catch (const Kind& error) {
    for (const std::string_view fragment : fragments) {
      if (std::string_view(error.what()).find(fragment) != std::string_view::npos) continue;
      return testing::AssertionFailure() << '"' << error.what() << "\" lacks \"" << fragment << '"';
    }
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace pullback::test
