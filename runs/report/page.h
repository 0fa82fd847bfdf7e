#pragma once

#include <optional>

#include <pullback/runs/report/groups.h>

// The file itself: web/ with two lines of data, one for the groups and one for a run's exhibits.
namespace pullback::report {

constexpr size_t kLargestPage = 2'000'000;

/// A run's exhibits, and the state of the run that they show.
struct ExhibitsLine {
  std::string json = "{}";  ///< As `inert` gives it
  int64_t steps = -1, metrics_bytes = -1;
};

void write_page(const std::vector<Group>& groups, const std::string& exhibits,
                const std::filesystem::path& file);

/// Those in an earlier page, or none if it is missing, damaged or of another version.
ExhibitsLine read_exhibits(const std::filesystem::path& file);

}  // namespace pullback::report
