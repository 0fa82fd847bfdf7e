#pragma once

#include <variant>
#include <vector>

#include <pullback/envs/box2d/course.h>

namespace pullback::walker {

/// Level ground with stumps on it, as TeachMyAgent lays it out.
struct StumpCourse {
  static constexpr double kWidth = Course::kSpacing;  ///< Of a stump, and the unit of its height

  struct Stump {
    double left, height;
  };

  std::vector<double> posts{};  ///< Where the pieces of the ground begin, and the last one ends
  std::vector<Stump> stumps{};  ///< From left to right
  float push = 0;

  /// The height is in stump widths, and the spacing in metres.
  static StumpCourse sample(double mean_height, double spacing, Rng& rng);

  /// As `Course::cast_ray`. The ray must point downwards too.
  double cast_ray(double x, double y, double dx, double dy) const;
};

using AnyCourse = std::variant<Course, StumpCourse>;

}  // namespace pullback::walker
