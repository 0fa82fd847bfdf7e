#include <pullback/engine/rng.h>
#include <pullback/engine/support/stream_key.h>
#include <pullback/runs/report/curves.h>
#include <pullback/tests/report/pages.h>

namespace pullback::test {
namespace {

using ReportCurves = InScratchFolder;
using Numbers = std::vector<double>;

report::Curves curves_in(const std::string& csv, size_t most_values = 10'000) {
  return report::read_curves(write("metrics.csv", csv), most_values);
}

TEST_F(ReportCurves, AreTheSameAfterASpreadsheet) {
  for (const char* csv :
       {"steps,updates,return,\"a,\"\"b\"\"\"\n10,1,-1.5,\n20,2,2e-3,7\n",
        "\xEF\xBB\xBFsteps,updates,return,\"a,\"\"b\"\"\"\r\n10,1,-1.5,\r\n20,2,0.002,7\r\n\r\n",
        "\"steps\",\"updates\",\"return\",\"a,\"\"b\"\"\"\r1E+01,1,\"-1.5\",\"\"\r20,2,2E-03,7\r"}) {
    const report::Curves curves = curves_in(csv);
    EXPECT_EQ(curves.steps, (Numbers{10, 20}));
    ASSERT_EQ(curves.metrics.size(), 2);
    EXPECT_EQ(curves.metrics[0].values, (Numbers{-1.5, 0.002}));
    EXPECT_EQ(curves.metrics[1].name, "a,\"b\"");
    EXPECT_TRUE(std::isnan(curves.metrics[1].values[0]));
    EXPECT_EQ(curves.metrics[1].values[1], 7);
  }
}

TEST_F(ReportCurves, NeverShowANumberThatIsHalfWritten) {
  const std::string csv = "steps,return,kl\n100,-12.5,1e-05\n200,-11.25,2e-05\n";
  const std::vector<Numbers> whole{{-12.5, -11.25}, {1e-5, 2e-5}};
  for (size_t size = 0; size <= csv.size(); ++size) {
    const std::string written = csv.substr(0, size);
    const report::Curves curves = curves_in(written);
    EXPECT_GE(std::ssize(curves.steps), std::ranges::count(written, '\n') - 1) << written;
    for (size_t row = 0; row < curves.steps.size(); ++row) {
      EXPECT_EQ(curves.steps[row], 100 * (row + 1));
      EXPECT_EQ(curves.metrics[0].values[row], whole[0][row]);
      const double last = curves.metrics[1].values[row];
      EXPECT_TRUE(std::isnan(last) || last == whole[1][row]) << written;
    }
  }
}

TEST_F(ReportCurves, RefuseDamageWithItsLine) {
  const auto refused = [](const std::string& csv, std::string_view cause) {
    return throws<InputError>([&] { curves_in(csv); }, {"metrics.csv", cause});
  };
  EXPECT_TRUE(refused("steps;return\n1;2\n", "line 1: its first column must be 'steps'"));
  EXPECT_TRUE(refused(std::string(100, '\0'), "line 1: its first column must be 'steps'"));
  EXPECT_TRUE(refused("steps,return\n1,2\n\n3\n4,5\n", "line 4: it has 1 cells, but there are 2"));
  EXPECT_TRUE(refused("steps,return\n1,2\n2,3x\n", "line 3: '3x' is not a number"));
  EXPECT_TRUE(refused("steps,return\n2,2\n1,3\n", "line 3: '1' is not a count of steps"));
  EXPECT_TRUE(refused("steps,return\n,2\n", "line 2: '' is not a count of steps"));
  EXPECT_TRUE(refused("steps,return\n1,\"2\n2,3\n3,4\n", "line 2: a quote is never closed"));
  EXPECT_TRUE(refused("steps,return\n" + std::string(2'000'000, '1'), "line 2: it is longer than"));
}

TEST_F(ReportCurves, AreThinnedToMeansOfRows) {
  for (const int rows : {10, 11, 20, 21, 997}) {
    std::string csv = "steps,row,rare\n";
    for (int row = 1; row <= rows; ++row) csv += text(row, ',', row, ',', row == 3 ? "5" : "", '\n');
    const report::Curves curves = curves_in(csv, /*most_values=*/30);
    ASSERT_LE(curves.steps.size(), 10);
    ASSERT_GT(curves.steps.size(), 5);
    for (int64_t point = 0; point < std::ssize(curves.steps); ++point) {
      const auto first = static_cast<double>(point * curves.rows_per_point + 1);
      const double last = std::min<double>(first + static_cast<double>(curves.rows_per_point) - 1, rows);
      EXPECT_EQ(curves.steps[point], last);
      EXPECT_EQ(curves.metrics[0].values[point], (first + last) / 2);
      EXPECT_EQ(curves.metrics[1].values[point] == 5, first <= 3 && last >= 3);
    }
    EXPECT_EQ(curves.steps.back(), rows);
  }
}

TEST(ReportTrend, TellsLearningFromNoise) {
  std::map<std::string, int> flat, rising, falling;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    Rng rng(stream_key(seed, "noise"));
    Numbers steps, noise, up, down;
    for (int i = 1; i <= 100; ++i) {
      steps.push_back(i);
      noise.push_back(rng.normal(0, 1));
      up.push_back(noise.back() + 0.1 * i);
      down.push_back(-up.back());
    }
    ++flat[report::trend_of(steps, noise).verdict];
    ++rising[report::trend_of(steps, up).verdict];
    ++falling[report::trend_of(steps, down).verdict];
  }
  // The threshold is 3.6 of the change's standard deviations, and the trend is 9.
  EXPECT_GE(flat["flat"], 196);
  EXPECT_EQ(rising["rose"], 200);
  EXPECT_EQ(falling["fell"], 200);
  EXPECT_STREQ(report::trend_of({1, 2, 3}, {1, 2, 3}).verdict, "unknown");
  EXPECT_STREQ(report::trend_of({96, 97, 98, 99, 100, 101}, Numbers(6, 0.1)).verdict, "flat");
  EXPECT_EQ(report::trend_of({10, 80, 95, 100, 105}, {1, 2, 4, 6, NAN}).last, 5);
}

}  // namespace
}  // namespace pullback::test
