#include <algorithm>

#include <pullback/kernels/error.h>
#include <pullback/runs/folder.h>

namespace pullback {

namespace fs = std::filesystem;

std::vector<fs::path> run_files(const fs::path& folder) {
  return {config_path(folder), checkpoint_path(folder), metrics_path(folder), best_path(folder),
          spaces_path(folder)};
}

bool is_run_file(const fs::path& file) {
  const fs::path folder = file.parent_path();
  const fs::path same = folder / file.filename();
  return (exists(checkpoint_path(folder)) || exists(metrics_path(folder))) &&
         (std::ranges::count(run_files(folder), same) > 0 || same == report_path(folder));
}

std::vector<fs::path> seed_folders(const fs::path& folder) {
  std::vector<fs::path> runs;
  std::error_code no_folder;
  const auto is_run = [&](const fs::path& run) {
    return exists(config_path(run), no_folder) || exists(metrics_path(run), no_folder);
  };
  if (is_run(folder)) return runs;
  for (const fs::path& run : fs::directory_iterator(folder, no_folder)) {
    if (run.filename().string().starts_with(kSeedPrefix) && is_run(run)) runs.push_back(run);
  }
  // Of two numbers, the shorter is the smaller.
  std::ranges::sort(runs, {}, [](const fs::path& run) { return std::pair(run.native().size(), run); });
  return runs;
}

void refuse_several_seeds(const fs::path& path) {
  if (const std::vector<fs::path> seeds = seed_folders(path); !seeds.empty())
    fail<InputError>(path.string(), " holds runs of several seeds; choose one, such as ", seeds[0].string());
}

}  // namespace pullback
