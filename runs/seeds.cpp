#include <algorithm>

#include <pullback/runs/seeds.h>

namespace pullback {

namespace fs = std::filesystem;

std::vector<fs::path> seed_folders(const fs::path& folder) {
  std::vector<fs::path> runs;
  std::error_code no_folder;
  if (exists(folder / "config.toml", no_folder)) return runs;
  for (const fs::path& run : fs::directory_iterator(folder, no_folder)) {
    if (run.filename().string().starts_with("seed-") && exists(run / "config.toml")) runs.push_back(run);
  }
  // Of two numbers, the shorter is the smaller.
  std::ranges::sort(runs, {}, [](const fs::path& run) { return std::pair(run.native().size(), run); });
  return runs;
}

}  // namespace pullback
