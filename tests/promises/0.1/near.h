#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include <gtest/gtest.h>

#include <pullback/pullback.h>

namespace pb = pullback;

/// Whether the elements are these numbers, in row-major order. A NaN fails.
inline testing::AssertionResult near(const pb::Tensor& x, const std::vector<double>& expected,
                                     double tolerance = 1e-6) {
  const std::vector<double> found = pb::cast(x, pb::DType::float64).to_vector<double>();
  const auto close = [&](double a, double b) { return std::abs(a - b) <= tolerance; };
  if (std::ranges::equal(found, expected, close)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "found " << x << ", and not " << testing::PrintToString(expected);
}

/// The action for an observation of one number.
inline float action_for(const pb::Policy& policy, float observation) {
  float action = 0;
  EXPECT_EQ(policy.act({&observation, 1}, {&action, 1}), pb::Policy::Status::ok);
  return action;
}
