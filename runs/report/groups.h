#pragma once

#include <filesystem>
#include <vector>

namespace pullback::report {

/// Names and values, as a config.toml writes them and in its order.
using Settings = std::vector<std::pair<std::string, std::string>>;

/// Runs that differ only by their seeds.
struct Group {
  struct Run {
    std::filesystem::path folder;
    std::string seed;
  };

  Settings settings;  ///< All but the seed. A program's own run has none.
  std::vector<Run> runs;
  std::string label{};  ///< What tells it from the other groups
};

constexpr size_t kMostGroups = 24;

/// Each folder is a run. Throws `InputError` if there would be too many groups.
std::vector<Group> group_runs(const std::vector<std::filesystem::path>& folders);

}  // namespace pullback::report
