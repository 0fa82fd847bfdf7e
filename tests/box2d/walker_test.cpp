#include <algorithm>
#include <map>
#include <thread>

#include <pullback/envs/box2d/bipedal_walker.h>
#include <pullback/envs/built_in.h>
#include <pullback/tests/envs/recordings.h>
#include <pullback/tests/support/expect.h>
#include <pullback/walker/walker.h>

namespace pullback::test {
namespace {

using walker::Course;

/// The last height is continued to the end.
Course course_of(double push, std::span<const double> heights) {
  Course course{.push = static_cast<float>(push)};
  course.heights.fill(static_cast<float>(heights.back()));
  std::ranges::copy(heights, course.heights.begin());
  return course;
}

struct Episode {
  explicit Episode(const Course& course) { environment.start(course, {observation.data(), 24}); }
  explicit Episode(const Recording& recording)
      : Episode(course_of(recording.state[0], std::span(recording.state).subspan(1))) {}

  Step step(const std::vector<float>& action) {
    Rng unused;
    const Step result = environment.step({action.data(), 4}, unused, {observation.data(), 24});
    total += result.reward;
    ++length;
    return result;
  }

  Step go_limp() {
    Step last;
    while (!last.terminated && length < 1600) last = step({0, 0, 0, 0});
    return last;
  }

  BipedalWalker environment;
  std::vector<float> observation = std::vector<float>(24);
  double total = 0;
  int length = 0;
};

/// Requires a majority, so that a NaN counts against it.
testing::AssertionResult median_is_within(const std::vector<double>& errors, double bound) {
  const auto within = std::ranges::count_if(errors, [&](double error) { return std::abs(error) <= bound; });
  if (2 * within > std::ssize(errors)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << testing::PrintToString(errors) << " are mostly beyond " << bound;
}

/// Every observation of a random walk through several episodes.
std::vector<float> stagger(uint64_t seed) {
  Rng rng(seed);
  BipedalWalker environment;
  std::vector<float> seen, observation(24), action(4);
  for (int episode = 0; episode < 3; ++episode) {
    environment.reset(rng, {observation.data(), 24});
    for (int step = 0; step < 100; ++step) {
      std::ranges::generate(action, [&] { return static_cast<float>(rng.uniform(-1, 1)); });
      environment.step({action.data(), 4}, rng, {observation.data(), 24});
      seen.insert(seen.end(), observation.begin(), observation.end());
    }
  }
  return seen;
}

// It comes first, so that the threads are also Box2D's first users.
TEST(BipedalWalker, StepsOnSeveralThreadsAsOnOne) {
  std::vector<std::vector<float>> seen(4);
  {
    std::vector<std::jthread> threads;
    for (size_t seed = 0; seed < seen.size(); ++seed)
      threads.emplace_back([&, seed] { seen[seed] = stagger(seed); });
  }
  for (size_t seed = 0; seed < seen.size(); ++seed) EXPECT_EQ(seen[seed], stagger(seed));
  EXPECT_NE(seen[0], seen[1]);
}

// Gymnasium's Box2D is 2.3, whose solver differs a little, and one contact a step early parts two walks for
// good. So this bounds the median.
TEST(BipedalWalker, FollowsGymnasiumOverShortHorizons) {
  const std::vector<Recording> recordings = recordings_of("start");
  ASSERT_EQ(recordings.size(), 15);
  std::map<int, std::vector<double>> in_observation, in_return;
  for (const Recording& recording : recordings) {
    Episode episode(recording);
    for (const std::vector<double>& row : recording.steps) {
      ASSERT_FALSE(episode.step({row.begin(), row.begin() + 4}).terminated);
      if (row.size() == 4) continue;
      const Tensor expected = tensor(std::vector<float>(row.begin() + 5, row.end()));
      in_observation[episode.length].push_back(max(abs(tensor(episode.observation) - expected), 0).item());
      in_return[episode.length].push_back(episode.total - row[4]);
    }
  }
  for (const auto& [steps, bound] : {std::pair{1, 1e-4}, {10, 0.01}, {20, 0.03}}) {
    EXPECT_TRUE(median_is_within(in_observation[steps], bound)) << "after " << steps;
    EXPECT_TRUE(median_is_within(in_return[steps], bound)) << "after " << steps;
  }
}

TEST(BipedalWalker, CollapsesAsInGymnasiumWhenLimp) {
  const std::vector<Recording> recordings = recordings_of("limp");
  ASSERT_EQ(recordings.size(), 3);
  for (const Recording& recording : recordings) {
    const std::vector<double>& expected = recording.steps[0];
    Episode episode(recording);
    EXPECT_EQ(episode.go_limp().reward, expected[2]);
    EXPECT_NEAR(episode.length, expected[0], 0.05 * expected[0]);
    EXPECT_NEAR(episode.total, expected[1], 1);
  }
}

TEST(BipedalWalker, EndsAnEpisodeAtEitherEndOfTheCourse) {
  for (const float way : {1.0F, -1.0F}) {
    // A blast throws it over ground that is too low to touch.
    Episode episode(course_of(way * 4e4, std::vector{-100.0}));
    const Step last = episode.go_limp();
    EXPECT_TRUE(last.terminated);
    EXPECT_GT(episode.observation[14], 0.99) << "the ground is in sight";
    EXPECT_EQ(last.reward == -100, way < 0);
    if (way < 0) continue;
    // Gymnasium pays 130 for each 30 m, less 5 for each radian of tilt. The ends are blurred by one step's 2
    // m.
    EXPECT_NEAR(episode.total + 5 * std::abs(episode.observation[0]), 84 * 130.0 / 30, 2 * 130.0 / 30);
  }
}

TEST(Course, IsSeenAsByGymnasiumsLidar) {
  const Recording recording = recordings_of("lidar").at(0);
  const Course course = course_of(0, recording.state);
  ASSERT_GE(recording.steps.size(), 5);
  for (const std::vector<double>& row : recording.steps) {
    for (int ray = 0; ray < 10; ++ray) {
      const double dx = std::sin(0.15 * ray) * 160 / 30, dy = -std::cos(0.15 * ray) * 160 / 30;
      EXPECT_NEAR(course.cast_ray(row[0], row[1], dx, dy), row[2 + ray], 1e-5) << "from x = " << row[0];
    }
  }
}

TEST(Course, HasNoGroundBeyondItsEnds) {
  const Course level = course_of(0, std::vector{0.0});
  const double end = (Course::kPosts - 1) * Course::kSpacing;
  EXPECT_EQ(level.cast_ray(-1, 1, 0, -2), 1);
  EXPECT_EQ(level.cast_ray(-1, 1, 4, -2), 0.5);
  EXPECT_EQ(level.cast_ray(end - 1, 1, 1, -2), 0.5);
  EXPECT_EQ(level.cast_ray(end - 1, 1, 4, -2), 1);
}

TEST(Course, IsAsRoughAsGymnasiums) {
  const Recording recording = recordings_of("ground").at(0);
  const double courses = recording.state[0];
  Rng rng(1);
  double square_height = 0, square_rise = 0, level_edges = 0, square_push = 0;
  for (int drawn = 0; drawn < courses; ++drawn) {
    const auto [heights, push] = Course::sample(rng);
    for (int post = 1; post < Course::kPosts; ++post) {
      square_height += std::pow(heights[post] - heights[0], 2) / Course::kPosts;
      square_rise += std::pow(heights[post] - heights[post - 1], 2) / (Course::kPosts - 1);
      level_edges += heights[post] == heights[post - 1] ? 1 : 0;
    }
    square_push += push * push;
  }
  // Five standard errors, of a difference between two means or of one mean
  for (int measure = 0; const double sum : {square_height, square_rise, level_edges}) {
    const std::vector<double>& expected = recording.steps.at(measure++);
    EXPECT_NEAR(sum / courses, expected[0], 5 * expected[1] * std::sqrt(2 / courses));
  }
  EXPECT_NEAR(square_push / courses, 25.0 / 3, 5 * 25 * std::sqrt(4.0 / 45 / courses));
}

TEST(BipedalWalker, IsOfferedByNameAndContinuesExactlyOnRestoring) {
  offer_walker();
  for (const char* name : {"bipedalwalker-v3", "StumpTracks"}) {
    Envs original = built_in_environment(name).make(2, {.seed = 1}),
         copy = built_in_environment(name).make(2, {.seed = 2});
    EXPECT_EQ(original.spec().observation.size(), 24);
    if (original.spec().task.size() > 0) original.start_tasks({{{0, {2, 0.5}}}});
    const auto flail = [](Envs& batch, int first, int last) {
      for (int step = first; step < last; ++step)
        batch.step(reshape(sin(0.1 * step * arange(8, DType::float32)), {2, 4}));
    };
    flail(original, 0, 45);
    ASSERT_TRUE(copy.restore(original.save()));
    ASSERT_FALSE(copy.is_fresh());
    for (Envs* batch : {&original, &copy}) flail(*batch, 45, 200);
    for (const auto& [part, value] : original.save())
      EXPECT_TRUE(same_bits(copy.save()[part], value)) << part;
  }
}

}  // namespace
}  // namespace pullback::test
