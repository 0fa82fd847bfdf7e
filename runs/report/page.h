#pragma once

#include <optional>

#include <pullback/runs/report/groups.h>

// The file itself: web/ with two lines of data, one for the groups and one for a run's details.
namespace pullback::report {

constexpr size_t kLargestPage = 2'000'000, kLargestVideo = 3'000'000;  ///< The first is without the second.

/// A run's details, and the state of the run that they show.
struct DetailsLine {
  std::string json = "{}";  ///< As `inert` gives it
  int64_t steps = -1, metrics_bytes = -1;
};

void write_page(const std::vector<Group>& groups, const std::string& details,
                const std::filesystem::path& file);

/// Those in an earlier page, or none if it is missing, damaged or of another version.
DetailsLine read_details(const std::filesystem::path& file);

}  // namespace pullback::report
