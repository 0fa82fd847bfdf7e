#pragma once

#include <pullback/runs/report/json.h>

namespace pullback::report {

constexpr int64_t kLongestAnimation = 4000;  ///< Steps
constexpr size_t kMostPointsInFrame = 5000;

/// Plays one episode, and returns what the page's player draws. It skips frames evenly, but never the last,
/// to stay within `most_numbers` numbers. An empty task leaves the environment's own.
///
/// Lengths are whole thousandths of the first view's shorter side. A frame holds its step, the return so
/// far, the view, the traced point, how many figures it has, and those that differ from the frame before:
/// each as its place, kind, ink, size and coordinates.
Json animate(detail::AnyEnvironment& environment, const Policy& policy, const Task& task,
             size_t most_numbers);

}  // namespace pullback::report
