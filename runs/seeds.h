#pragma once

#include <pullback/runs/outside.h>
#include <pullback/runs/statistics.h>

// Several seeds of one config: a folder that holds the runs seed-0, seed-1 and so on. A sweep holds such
// a folder for each setting.
namespace pullback {

/// Options, each with its values as `Config::set` takes them. Every combination is a setting.
using Grid = std::vector<std::pair<std::string, std::vector<std::string>>>;

/// Creates `count` runs of each setting, from the config's own seed upwards, and returns their folder. The
/// other arguments are as for `start_run`. Whatever fails, `resume_seeds` finds either all of the runs or
/// none.
std::filesystem::path create_seeds(Config config, int64_t count, std::filesystem::path folder,
                                   const std::filesystem::path& init, RunControl control,
                                   const Grid& grid = {});

/// Trains those runs side by side on the threads, each to the bits that it would have alone. One that fails
/// does not stop the others, and is thrown at the end. `amend` may change each one's total of steps. Progress
/// is summed over the seeds, and reported by one thread at a time.
///
/// Ranks share the seeds, or if they outnumber them, each seed gets a group of ranks. Until the end, a rank
/// reports only the progress of its own.
Progress resume_seeds(const std::filesystem::path& folder, const std::function<void(Config&)>& amend,
                      const RunControl& control, const Outside& outside = {});

struct SeedScores {
  std::vector<std::filesystem::path> runs;
  int64_t episodes = 0;  ///< Of each run
  std::vector<double> mean_returns;
  std::vector<Tensors> details;  ///< Those of each `Evaluation`
  Interval over_seeds;
};

/// Evaluates every run on the same episodes.
SeedScores evaluate_seeds(const std::filesystem::path& folder, int64_t episodes, uint64_t seed,
                          ThreadPool& threads, const Ranks& ranks = {}, const Outside& outside = {});

}  // namespace pullback
