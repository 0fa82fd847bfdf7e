#include <algorithm>

#include <pullback/envs/box2d/course.h>

namespace pullback::walker {

// The rise from post to post is a random walk, damped and drawn back towards the starting level.
Course Course::sample(Rng& rng) {
  constexpr double kDamping = 0.8, kPull = 0.01;
  Course course;
  course.heights.fill(static_cast<float>(kLevel));
  double height = 0, rise = 0;
  int64_t next_flat = kLastLevelPost + 5 + rng.integer(5);
  for (int post = kLastLevelPost + 1; post < kPosts; ++post) {
    if (post == next_flat) {  // Where the hardcore variant would put an obstacle
      next_flat += 5 + rng.integer(5);
    } else {
      const double pull = height == 0 ? 0 : std::copysign(kPull, -height);
      rise = kDamping * rise + pull + rng.uniform(-kPixel, kPixel);
      height += rise;
    }
    course.heights[post] = static_cast<float>(kLevel + height);
  }
  course.push = sample_push(rng);
  return course;
}

double Course::cast_ray(double x, double y, double dx, double dy) const {
  const auto first = static_cast<int>(std::clamp<double>(x / kSpacing, 0, kPosts));
  for (int post = first; post + 1 < kPosts && post * kSpacing <= x + dx; ++post) {
    const double beyond_post = x - post * kSpacing, slope = (heights[post + 1] - heights[post]) / kSpacing;
    const double fraction = (heights[post] + slope * beyond_post - y) / (dy - slope * dx);
    const double along = beyond_post + fraction * dx;
    if (fraction >= 0 && fraction <= 1 && along >= 0 && along <= kSpacing) return fraction;
  }
  return 1;
}

}  // namespace pullback::walker
