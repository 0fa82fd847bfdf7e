#pragma once

#include <pullback/runs/report/groups.h>
#include <pullback/runs/report/json.h>

namespace pullback::report {

/// What the page draws of each group: its settings, its score, and each metric's mean and range over its
/// runs. The size has a bound, however long and however many they are.
Json summarize(const std::vector<Group>& groups);

}  // namespace pullback::report
