#include <algorithm>
#include <chrono>
#include <mutex>

#include <pullback/engine/files.h>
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

/// Runs are created here, and none leaves before all are whole.
fs::path staging_folder(const fs::path& folder) { return folder / "seeds.partial"; }

void unstage(const fs::path& folder) {
  const fs::path staging = staging_folder(folder);
  if (!exists(staging)) return;
  for (const fs::path& run : seed_folders(staging)) move_into_place(run, folder / run.filename());
  remove_all(staging);
}

void stage(Config& config, int64_t count, const fs::path& folder, const fs::path& init,
           const RunControl& control) {
  const fs::path staging = staging_folder(folder);
  remove_all(staging);  // What a kill left
  try {
    for (int64_t i = 0, first = config.seed; i < count; ++i) {
      config.seed = first + i;
      const std::string name = text("seed-", config.seed);
      if (const fs::path place = folder / name; exists(place) && !(is_directory(place) && is_empty(place)))
        fail<InputError>(folder.string(), " already holds ", name, "; choose another folder");
      create_run(config, staging / name, init, control);
    }
  } catch (...) {
    std::error_code ignored;
    remove_all(staging, ignored);
    throw;
  }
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
  if (config.seed > std::numeric_limits<int64_t>::max() - (count - 1))
    fail<InputError>("there are not ", count, " seeds from ", config.seed, " upwards");
  require_vacant(folder);
  const bool is_new = folder.empty() || create_folder(folder);
  if (folder.empty()) folder = claim_numbered_folder(config);
  const FolderLock lock(folder);
  control.concurrent_runs = side_by_side(count, control);
  try {
    stage(config, count, folder, init, control);
  } catch (const InputError&) {
    if (is_new && is_empty(folder)) remove(folder);
    throw;
  }
  unstage(folder);
  return folder;
}

Progress resume_seeds(const fs::path& folder, const std::function<void(Config&)>& amend,
                      const RunControl& control) {
  if (seed_folders(folder).empty()) fail<InputError>(folder.string(), " holds no seeds' runs");
  const FolderLock folder_lock(folder);
  unstage(folder);  // A kill may have come between two moves.
  const std::vector<fs::path> runs = seed_folders(folder);
  std::vector<Config> configs;
  for (const fs::path& run : runs) amend(configs.emplace_back(run_config(run)));

  Tally tally(runs, configs);
  std::mutex reporting;
  ThreadPool crew(side_by_side(std::ssize(runs), control));
  const auto resume_one = [&](int64_t i) {
    if (control.stop != nullptr && *control.stop) return;
    ThreadPool spare_threads(control.threads == nullptr ? 1 : control.threads->size() / crew.size());
    RunControl own = control;
    own.threads = &spare_threads;
    own.concurrent_runs = crew.size();
    own.on_start = [&](const fs::path& run) {
      const std::scoped_lock lock(reporting);
      std::error_code ignored;
      remove(report_path(folder), ignored);  // After a kill, it would pass for a current one.
      if (control.on_start) control.on_start(run);
    };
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
  };
  std::exception_ptr failure;
  try {
    crew.for_each(std::ssize(runs), resume_one);
  } catch (...) {
    failure = std::current_exception();
  }
  Progress sum = tally.sum();
  if (!exists(report_path(folder))) report_on(folder, sum, control);
  if (failure) std::rethrow_exception(failure);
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
