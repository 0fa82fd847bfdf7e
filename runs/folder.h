#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include <pullback/algos/policy/file.h>

// What a run's folder holds.
namespace pullback {

inline constexpr std::int64_t kMostSeeds = 1000, kMaxConfigBytes = 1 << 16;

inline std::filesystem::path config_path(const std::filesystem::path& folder) {
  return folder / "config.toml";
}
inline std::filesystem::path metrics_path(const std::filesystem::path& folder) {
  return folder / "metrics.csv";
}
inline std::filesystem::path checkpoint_path(const std::filesystem::path& folder) {
  return folder / kCheckpointName;
}
inline std::filesystem::path best_path(const std::filesystem::path& folder) { return folder / kBestName; }
inline std::filesystem::path spaces_path(const std::filesystem::path& folder) { return folder / kSpacesName; }
inline std::filesystem::path timing_path(const std::filesystem::path& folder) {
  return folder / "timing.csv";
}
inline std::filesystem::path evaluation_path(const std::filesystem::path& folder) {
  return folder / "evaluation.csv";
}
inline std::filesystem::path unscored_path(const std::filesystem::path& folder) {
  return folder / "unscored.safetensors";
}
inline std::filesystem::path video_path(const std::filesystem::path& folder) {
  return folder / "episode.webm";
}
inline std::filesystem::path report_path(const std::filesystem::path& folder) {
  return folder / "report.html";
}

/// All that a run may have written but its report, which can be made again.
std::vector<std::filesystem::path> run_files(const std::filesystem::path& folder);
/// Throws `InputError` if a command's output cannot go there, or would replace a file of a run. Only a report
/// may replace a run's report.
void require_place_for_output(const std::filesystem::path& file, bool is_report = false);

/// A sweep's folders of seeds, one for each setting. Any other path has none.
std::vector<std::filesystem::path> setting_folders(const std::filesystem::path& folder);
/// The runs of a folder of several seeds, in the order of those, or all of a sweep's. Any other path has
/// none.
std::vector<std::filesystem::path> seed_folders(const std::filesystem::path& folder);
/// Throws `InputError` for a folder of several seeds.
void refuse_several_seeds(const std::filesystem::path& path);

}  // namespace pullback
