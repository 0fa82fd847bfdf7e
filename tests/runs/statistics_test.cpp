#include <cmath>
#include <vector>

#include <gtest/gtest.h>

#include <pullback/runs/statistics.h>

namespace pullback::test {
namespace {

TEST(ConfidenceInterval, FollowsStudentsT) {
  // From scipy.stats.t.ppf(0.975, count - 1).
  const std::pair<int, double> critical[]{{2, 12.706204736},  {3, 4.302652730},  {4, 3.182446305},
                                          {5, 2.776445105},   {10, 2.262157163}, {31, 2.042272456},
                                          {1000, 1.962341461}};
  for (const auto& [count, t] : critical) {
    // One value that stands `count` above the rest gives a standard error of 1.
    std::vector<double> values(count, -5);
    values[0] += count;
    const Interval interval = confidence_interval(values);
    EXPECT_DOUBLE_EQ(interval.mean, -4);
    EXPECT_NEAR(interval.low, -4 - t, 1e-8) << count;
    EXPECT_NEAR(interval.high, -4 + t, 1e-8) << count;
  }
}

TEST(ConfidenceInterval, OneValueHasNoBounds) {
  const Interval interval = confidence_interval(std::vector{3.0});
  EXPECT_EQ(interval.mean, 3);
  EXPECT_TRUE(std::isnan(interval.low) && std::isnan(interval.high));
}

}  // namespace
}  // namespace pullback::test
