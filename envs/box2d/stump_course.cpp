#include <algorithm>

#include <pullback/envs/box2d/stump_course.h>

namespace pullback::walker {

// The ground ends where the last stump or gap begins, which wide gaps put short of the finish.
StumpCourse StumpCourse::sample(double mean_height, double spacing, Rng& rng) {
  constexpr double kLeastGap = 0.01, kHeightDeviation = 0.1, kLowest = 0.05;
  constexpr double kHighest = 1000;  // Far out of sight and reach, and still a shape that Box2D can hold
  StumpCourse course{.posts = {0}};
  bool is_stump = true;
  for (double x = Course::kLastLevelPost * kWidth; x < Course::kPosts * kWidth; is_stump = !is_stump) {
    course.posts.push_back(x);
    if (is_stump)
      course.stumps.push_back(
          {x, kWidth * std::clamp(rng.normal(mean_height, kHeightDeviation), kLowest, kHighest)});
    x += is_stump ? kWidth : std::max(spacing, kLeastGap);
  }
  course.push = Course::sample_push(rng);
  return course;
}

double StumpCourse::cast_ray(double x, double y, double dx, double dy) const {
  const auto falls_to = [&](double height) { return (Course::kLevel + height - y) / dy; };
  const double ground = falls_to(0), lands = x + ground * dx;
  double nearest = ground >= 0 && lands >= 0 && lands <= posts.back() ? std::min(ground, 1.0) : 1;
  for (auto stump = std::ranges::lower_bound(stumps, x - kWidth, {}, &Stump::left);
       stump != stumps.end() && stump->left <= x + nearest * dx; ++stump) {
    // The ray enters once it is both past the near side and below the top.
    const double entry = std::max(stump->left > x ? (stump->left - x) / dx : -1, falls_to(stump->height));
    if (entry >= 0 && entry <= ground && x + entry * dx <= stump->left + kWidth)
      nearest = std::min(nearest, entry);
  }
  return nearest;
}

}  // namespace pullback::walker
