#include <algorithm>

#include <pullback/kernels/error.h>
#include <pullback/runs/folder.h>

namespace pullback {

namespace fs = std::filesystem;

namespace {

bool is_run(const fs::path& folder) {
  std::error_code no_folder;
  return exists(config_path(folder), no_folder) || exists(metrics_path(folder), no_folder);
}

std::vector<fs::path> folders_in(const fs::path& folder, bool (*is_wanted)(const fs::path&)) {
  std::vector<fs::path> found;
  std::error_code no_folder;
  if (is_run(folder)) return found;
  for (const fs::path& inner : fs::directory_iterator(folder, no_folder)) {
    if (is_wanted(inner)) found.push_back(inner);
  }
  // Of two numbers, the shorter is the smaller.
  std::ranges::sort(found, {}, [](const fs::path& inner) { return std::pair(inner.native().size(), inner); });
  return found;
}

bool is_seed(const fs::path& run) { return run.filename().string().starts_with(kSeedPrefix) && is_run(run); }

}  // namespace

std::vector<fs::path> run_files(const fs::path& folder) {
  return {config_path(folder),     checkpoint_path(folder), metrics_path(folder),
          best_path(folder),       spaces_path(folder),     timing_path(folder),
          evaluation_path(folder), unscored_path(folder),   video_path(folder)};
}

void require_place_for_output(const fs::path& file, bool is_report) {
  if (is_directory(file)) fail<InputError>(file.string(), " is a folder; name the file to write");
  const fs::path folder = file.parent_path(), same = folder / file.filename();
  if ((exists(checkpoint_path(folder)) || exists(metrics_path(folder))) &&
      (std::ranges::count(run_files(folder), same) > 0 || (same == report_path(folder) && !is_report)))
    fail<InputError>(file.string(), " is part of a run; write to another file");
}

std::vector<fs::path> setting_folders(const fs::path& folder) {
  return folders_in(folder, [](const fs::path& inner) {
    return inner.filename().string().find('=') != std::string::npos && !folders_in(inner, is_seed).empty();
  });
}

std::vector<fs::path> seed_folders(const fs::path& folder) {
  std::vector<fs::path> runs = folders_in(folder, is_seed);
  for (const fs::path& setting : setting_folders(folder))
    std::ranges::move(folders_in(setting, is_seed), std::back_inserter(runs));
  return runs;
}

void refuse_several_seeds(const fs::path& path) {
  if (const std::vector<fs::path> seeds = seed_folders(path); !seeds.empty())
    fail<InputError>(path.string(), " holds runs of several seeds; choose one, such as ", seeds[0].string());
}

}  // namespace pullback
