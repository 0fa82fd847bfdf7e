#include <algorithm>
#include <chrono>
#include <mutex>

#include <pullback/engine/thread_pool.h>
#include <pullback/runs/report/report.h>
#include <pullback/runs/seeds.h>

namespace pullback {
namespace {

namespace fs = std::filesystem;

/// The progress of several runs as that of one.
class Tally {
 public:
  Tally(const std::vector<fs::path>& runs, const std::vector<Config>& configs) : runs_(runs) {
    for (const Config& config : configs) each_.push_back({.total_steps = config.steps});
  }

  void record(size_t run, const Progress& progress) {
    for (size_t i = each_[run].warnings.size(); i < progress.warnings.size(); ++i)
      warnings_.push_back(text("in ", runs_[run].filename().string(), ", ", progress.warnings[i]));
    each_[run] = progress;
  }

  Progress sum() const {
    Progress sum{.seconds = std::chrono::duration<double>(Clock::now() - start_).count(),
                 .warnings = warnings_};
    double returns = 0, with_return = 0;
    for (const Progress& one : each_) {
      sum.steps += one.steps;
      // The last iteration may pass a run's total, which must not make up for another run.
      sum.total_steps += std::max(one.total_steps, one.steps);
      sum.resumed_steps += one.resumed_steps;
      sum.updates += one.updates;
      sum.restarted_episodes |= one.restarted_episodes;
      returns += one.mean_return.value_or(0);
      with_return += one.mean_return ? 1 : 0;
    }
    if (with_return > 0) sum.mean_return = returns / with_return;
    return sum;
  }

 private:
  using Clock = std::chrono::steady_clock;

  const std::vector<fs::path>& runs_;
  std::vector<Progress> each_;
  std::vector<std::string> warnings_;
  Clock::time_point start_ = Clock::now();
};

/// One GPU gains nothing from several runs at once.
int side_by_side(int64_t count, const RunControl& control) {
  if (control.threads == nullptr || !control.device.is_host()) return 1;
  return static_cast<int>(std::min<int64_t>(count, control.threads->size()));
}

/// As for one run, whatever goes wrong here is only a warning.
void report_on(const fs::path& folder, Progress& progress, const RunControl& control) {
  try {
    std::ranges::move(write_report({folder}, report_path(folder)), std::back_inserter(progress.warnings));
  } catch (const Error& error) {
    progress.warnings.push_back(text("the seeds have no new report: ", error.what()));
  }
  if (control.on_progress) control.on_progress(progress);
}

}  // namespace

std::vector<fs::path> seed_folders(const fs::path& folder) {
  std::vector<fs::path> runs;
  std::error_code no_folder;
  if (exists(config_path(folder), no_folder)) return runs;
  for (const fs::path& run : fs::directory_iterator(folder, no_folder)) {
    if (run.filename().string().starts_with("seed-") && exists(config_path(run))) runs.push_back(run);
  }
  // Of two numbers, the shorter is the smaller.
  std::ranges::sort(runs, {}, [](const fs::path& run) { return std::pair(run.native().size(), run); });
  return runs;
}

fs::path create_seeds(Config config, int64_t count, fs::path folder, const fs::path& init,
                      RunControl control) {
  Option{"seeds", &count, {}, {1, kMostSeeds}}.validate();
  const int64_t first = config.seed;
  if (first > std::numeric_limits<int64_t>::max() - (count - 1))
    fail<InputError>("there are not ", count, " seeds from ", first, " upwards");
  require_vacant(folder);
  const bool is_numbered = folder.empty();
  if (is_numbered) folder = claim_numbered_folder(config);
  control.concurrent_runs = side_by_side(count, control);
  try {
    for (int64_t i = 0; i < count; ++i) {
      config.seed = first + i;
      create_run(config, folder / text("seed-", config.seed), init, control);
    }
  } catch (const InputError&) {
    if (is_numbered && is_empty(folder)) remove(folder);
    throw;
  }
  return folder;
}

Progress resume_seeds(const fs::path& folder, const std::function<void(Config&)>& amend,
                      const RunControl& control) {
  const std::vector<fs::path> runs = seed_folders(folder);
  if (runs.empty()) fail<InputError>(folder.string(), " holds no seeds' runs");
  std::vector<Config> configs;
  for (const fs::path& run : runs) amend(configs.emplace_back(run_config(run)));

  Tally tally(runs, configs);
  std::mutex reporting;
  ThreadPool crew(side_by_side(std::ssize(runs), control));
  crew.for_each(std::ssize(runs), [&](int64_t i) {
    if (control.stop != nullptr && *control.stop) return;
    ThreadPool spare_threads(control.threads == nullptr ? 1 : control.threads->size() / crew.size());
    RunControl own = control;
    own.threads = &spare_threads;
    own.concurrent_runs = crew.size();
    own.on_progress = [&](const Progress& progress) {
      const std::scoped_lock lock(reporting);
      tally.record(i, progress);
      if (control.on_progress) control.on_progress(tally.sum());
    };
    try {
      own.on_progress(resume_run(configs[i], runs[i], own).progress);
    } catch (const NonFiniteError& error) {
      fail<NonFiniteError>("in ", runs[i].string(), ", ", error.what());
    }
  });
  Progress sum = tally.sum();
  if (sum.steps > sum.resumed_steps || !exists(report_path(folder))) report_on(folder, sum, control);
  return sum;
}

SeedScores evaluate_seeds(const fs::path& folder, int64_t episodes, uint64_t seed, ThreadPool& threads) {
  const std::vector<fs::path> runs = seed_folders(folder);
  std::vector<double> returns(runs.size());
  threads.for_each(std::ssize(runs),
                   [&](int64_t i) { returns[i] = evaluate_run(runs[i], episodes, seed).mean_return; });
  return {runs, episodes, returns, confidence_interval(returns)};
}

}  // namespace pullback
