#include <algorithm>

#include <pullback/envs/box2d/stump_tracks.h>
#include <pullback/envs/built_in.h>
#include <pullback/tests/support/expect.h>
#include <pullback/walker/walker.h>

namespace pullback::test {
namespace {

using walker::StumpCourse;

constexpr double kUnit = 14.0 / 30, kGround = 100.0 / 30;

TEST(StumpCourse, AlternatesStumpsAndGapsUntilTheGroundEnds) {
  Rng rng(1);
  const StumpCourse sparse = StumpCourse::sample(2, 6, rng), dense = StumpCourse::sample(2, -1, rng);
  ASSERT_EQ(sparse.stumps.size(), 13);
  for (int i = 0; i < 13; ++i) EXPECT_NEAR(sparse.stumps[i].left, 20 * kUnit + i * (kUnit + 6), 1e-9);
  EXPECT_NEAR(sparse.posts.back(), 87.4, 1e-9);
  EXPECT_NEAR(dense.stumps[1].left - dense.stumps[0].left, kUnit + 0.01, 1e-9);

  std::vector<double> heights;
  for (const auto& stump : dense.stumps) heights.push_back(stump.height / kUnit);
  const double five_errors = 5 * 0.1 / std::sqrt(heights.size());
  EXPECT_NEAR(mean(tensor(heights)).item(), 2, five_errors);
  EXPECT_NEAR(sqrt(variance(tensor(heights))).item(), 0.1, five_errors / std::sqrt(2));
  for (const auto& stump : StumpCourse::sample(-3, 1, rng).stumps)
    EXPECT_DOUBLE_EQ(stump.height, 0.05 * kUnit);
}

TEST(StumpCourse, ARayStopsWhereACrawlAlongItFirstMeetsSomething) {
  constexpr double kCrawl = 1e-3;
  Rng rng(2);
  int on_stumps = 0;
  for (int trial = 0; trial < 300; ++trial) {
    const StumpCourse course = StumpCourse::sample(rng.uniform(0, 3), rng.uniform(0, 6), rng);
    const double x = rng.uniform(5, 95), y = kGround + rng.uniform(1.7, 3), angle = 0.15 * (trial % 10);
    const double dx = 5 * std::sin(angle), dy = -5 * std::cos(angle);
    const auto is_in_stump = [&](double along) {
      return std::ranges::any_of(course.stumps, [&](const auto& stump) {
        const double beyond = x + along * dx - stump.left, above = y + along * dy - kGround;
        return beyond >= 0 && beyond <= kUnit && above >= 0 && above <= stump.height;
      });
    };
    double along = 0;
    while (along < 1 && !is_in_stump(along) &&
           (y + along * dy > kGround || x + along * dx > course.posts.back()))
      along += kCrawl;
    on_stumps += is_in_stump(along) ? 1 : 0;
    EXPECT_NEAR(course.cast_ray(x, y, dx, dy), along, 1.01 * kCrawl) << "trial " << trial;
  }
  EXPECT_GT(on_stumps, 50);
}

TEST(StumpTracks, StumpsAreSolidWhereTheLidarSeesThem) {
  // A shove throws the limp walker forwards, over level ground or at a wall.
  const auto flight_among = [](std::vector<StumpCourse::Stump> stumps) {
    BipedalWalker body;
    Rng unused;
    float seen[24];
    const float limp[4] = {};
    body.start(StumpCourse{{0, 90}, std::move(stumps), 6000}, {seen, 24});
    double metres = 0;
    for (int t = 0; t < 200 && !body.step({limp, 4}, unused, {seen, 24}).terminated; ++t)
      metres += seen[2] / 0.12 / 50;
    return metres;
  };
  constexpr double kStart = 10 * kUnit, kNose = 34.0 / 30;
  EXPECT_GT(flight_among({}), 5);
  EXPECT_NEAR(flight_among({{kStart + 4, 10}}), 4 - kNose, 0.7);
}

TEST(StumpTracks, TheTaskReachesTheCourse) {
  offer_walker();
  Envs batch = built_in_environment("StumpTracks").make(2, {.seed = 1});
  EXPECT_EQ(batch.spec().max_steps, 2000);
  batch.start_tasks(std::vector<TaskAssignment>{{0, {0, 6}}, {1, {3, 6}}});
  // The last ray is 1.35 from straight down. It reaches the first stump, 10 units ahead, only if that is
  // high.
  EXPECT_EQ(batch.observations()[0][23].item(), 1);
  EXPECT_NEAR(batch.observations()[1][23].item(), 10 * kUnit / (160.0 / 30 * std::sin(1.35)), 0.01);
}

}  // namespace
}  // namespace pullback::test
