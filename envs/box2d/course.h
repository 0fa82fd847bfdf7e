#pragma once

#include <array>

#include <pullback/engine/rng.h>

namespace pullback::walker {

/// Gymnasium gives its sizes in pixels.
constexpr double kPixel = 1.0 / 30;

/// All that is random in one of the walker's episodes. The ground runs straight between evenly spaced posts.
struct Course {
  static constexpr int kPosts = 200;
  static constexpr int kLastLevelPost = 20;
  static constexpr double kSpacing = 14 * kPixel, kLevel = 100 * kPixel;
  static constexpr double kStart = 10 * kSpacing, kFinish = 190 * kSpacing;

  std::array<float, kPosts> heights{};
  float push = 0;  ///< A force along the course, on the hull, in the first instant

  static Course sample(Rng& rng);
  static float sample_push(Rng& rng) { return static_cast<float>(rng.uniform(-5, 5)); }

  /// The fraction of the ray from (x, y) to (x + dx, y + dy) that comes before the ground, or 1 if it meets
  /// none. The ray must not point backwards.
  double cast_ray(double x, double y, double dx, double dy) const;
};

}  // namespace pullback::walker
