#include <algorithm>
#include <mutex>
#include <set>
#include <utility>

#include <pullback/engine/files/files.h>
#include <pullback/engine/ranks/cooperation.h>
#include <pullback/engine/ranks/message.h>
#include <pullback/engine/shards.h>
#include <pullback/engine/support/interrupt.h>
#include <pullback/engine/support/stopwatch.h>
#include <pullback/runs/files/run_state.h>
#include <pullback/runs/report/report.h>
#include <pullback/runs/seeds.h>
#include <pullback/runs/stop_deadline.h>

namespace pullback {
namespace {

namespace fs = std::filesystem;

/// One GPU gains nothing from several runs at once.
int concurrent_runs(int64_t count, const RunControl& control) {
  if (control.threads == nullptr || !control.device.is_host()) return 1;
  return static_cast<int>(std::min<int64_t>(count, control.threads->size()));
}

/// Runs are created here, and none leaves before all are whole.
fs::path staging_folder(const fs::path& folder) { return folder / "seeds.partial"; }

/// Holds a new total of steps while that is being given to each run.
fs::path extension_path(const fs::path& folder) { return folder / "extension.toml"; }

void unstage(const fs::path& folder) {
  const fs::path staging = staging_folder(folder);
  if (!exists(staging)) return;
  const std::vector<fs::path> settings = setting_folders(staging);
  for (const fs::path& part : settings.empty() ? seed_folders(staging) : settings)
    move_into_place(part, folder / part.filename());
  remove_all(staging);
}

struct Setting {
  std::string name;  ///< Of its folder
  std::vector<std::string> assignments;
};

std::string for_a_name(const std::string& value) {
  std::string name;
  for (const unsigned char c : value) {
    if (std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_' || c == ',')
      name += c == ',' ? '_' : static_cast<char>(c);
  }
  return name;
}

std::vector<Setting> settings_of(const Grid& grid, int64_t seeds) {
  std::vector<Setting> all(1);
  std::vector<std::string> keys{"seed"};
  for (const auto& [key, values] : grid) {
    if (std::ranges::any_of(keys, std::bind_front(same_but_for_case, key)))
      fail<InputError>("a sweep takes each option once, and its seeds as a count, so not ", key);
    keys.push_back(key);
    if (values.empty()) fail<InputError>("the sweep has no values for ", key);
    if (std::ssize(all) * std::ssize(values) * seeds > kMostSeeds)
      fail<InputError>("a sweep may have at most ", kMostSeeds, " runs");
    std::vector<Setting> longer;
    for (const Setting& before : all) {
      for (const std::string& value : values) {
        Setting& setting = longer.emplace_back(before);
        setting.name += text(before.name.empty() ? "" : ",", for_a_name(key), '=', for_a_name(value));
        setting.assignments.push_back(text(key, '=', value));
      }
    }
    all = std::move(longer);
  }
  return all;
}

void stage(Config& config, int64_t count, const std::vector<Setting>& settings, const fs::path& folder,
           const fs::path& init, const RunControl& control) {
  const fs::path staging = staging_folder(folder);
  remove_all(staging);  // What a kill left
  const StopDeadline deadline(control.stop);
  const int64_t first = config.seed;
  try {
    std::set<std::string> seen;
    for (const auto& [setting, assignments] : settings) {
      config.seed = first;
      config.set_all(assignments);
      if (!seen.insert(config.to_toml()).second || !seen.insert(setting).second)
        fail<InputError>("the sweep has the setting ", setting,
                         " twice; a list of numbers needs brackets there, as in [64,64]");
      for (int64_t i = 0; i < count; ++i) {
        if (deadline.is_waiting()) throw Interrupted();
        config.seed = first + i;
        const fs::path name = fs::path(setting) / text(kSeedPrefix, config.seed);
        if (const fs::path place = folder / *name.begin();
            exists(place) && !(is_directory(place) && is_empty(place)))
          fail<InputError>(folder.string(), " already holds ", name.begin()->string(),
                           "; choose another folder");
        create_run(config, staging / name, init, control);
      }
    }
  } catch (...) {
    std::error_code ignored;
    remove_all(staging, ignored);
    throw;
  }
}

fs::path create_all(Config& config, int64_t count, const Grid& grid, fs::path folder, const fs::path& init,
                    const RunControl& control) {
  if (config.seed > std::numeric_limits<int64_t>::max() - (count - 1))
    fail<InputError>("there are not ", count, " seeds from ", config.seed, " upwards");
  const std::vector<Setting> settings = settings_of(grid, count);
  require_vacant(folder);
  const bool is_new = folder.empty() || create_folder(folder);
  if (folder.empty()) folder = claim_numbered_folder(config, control.home);
  const FolderLock lock(folder);
  try {
    stage(config, count, settings, folder, init, control);
  } catch (const InputError&) {
    if (is_new && is_empty(folder)) remove(folder);
    throw;
  }
  unstage(folder);
  return folder;
}

/// The runs in a folder, and their progress as that of one.
class Seeds {
 public:
  Seeds(const fs::path& folder, const std::function<void(Config&)>& amend, const RunControl& control)
      : folder_(folder), control_(control), runs_(seed_folders(folder)) {
    require_same(control.ranks, "the seeds that they find", text(runs_.size(), " runs"));
    for (const fs::path& run : runs_) {
      Config& config = configs_.emplace_back(run_config(run));
      const int64_t recorded = config.steps;
      if (exists(extension_path(folder))) config.merge(extension_path(folder));
      amend(config);
      if (config.steps != recorded) new_total_ = config.steps;
      // A stop may come before its turn. If its checkpoint is damaged, resuming it will say so.
      const RunState saved = saved_run_state(run).value_or(RunState());
      each_.push_back({.steps = saved.steps,
                       .total_steps = saved.total_cut_short == config.steps ? saved.steps : config.steps,
                       .updates = saved.updates,
                       .resumed_steps = saved.steps});
    }
    require_same_run(configs_.at(0), control);
  }

  /// Gives a new total to every run before any trains, so that no interruption leaves one with the old.
  void record_total() const {
    if (new_total_) {
      replace_file(extension_path(folder_),
                   [&](std::ostream& out) { out << "steps = " << *new_total_ << '\n'; });
      for (size_t run = 0; run < runs_.size(); ++run) {
        if (!each_[run].finished()) write_config(configs_[run], runs_[run]);
      }
    }
    remove(extension_path(folder_));
  }

  /// This rank's runs, and the ranks with which it trains them. Several ranks have only one run.
  std::pair<Share, Ranks> divide() const {
    const Ranks& ranks = control_.ranks;
    const int64_t groups = std::min<int64_t>(std::ssize(runs_), ranks.size());
    int64_t group = 0;
    while (!Share::of(ranks.size(), group, groups).contains(ranks.rank())) ++group;
    return {Share::of(std::ssize(runs_), group, groups),
            subgroup(ranks, Share::of(ranks.size(), group, groups))};
  }

  void resume(Share own, const Ranks& group, const Outside& outside) {
    ThreadPool pool(concurrent_runs(own.size(), control_));
    pool.for_each(own.size(), [&](int64_t index) {
      const int64_t run = own.first + index;
      if (group.any(control_.stop != nullptr && *control_.stop)) return;
      ThreadPool spare_threads(control_.threads == nullptr ? 1 : control_.threads->size() / pool.size());
      RunControl control = control_;
      control.threads = &spare_threads;
      control.ranks = group;
      control.on_start = std::bind_front(&Seeds::note_start, this);
      control.on_progress = [&](const Progress& progress) {
        const std::scoped_lock lock(reporting_);
        record(run, progress);
        if (control_.on_progress) control_.on_progress(sum(own));
      };
      try {
        const Progress end = outside.resume(configs_[run], runs_[run], control);
        if (group.is_first()) control.on_progress(end);
      } catch (const Interrupted&) {  // NOLINT(bugprone-empty-catch): it had not begun, and stays as it was.
      } catch (const NonFiniteError& error) {
        fail<NonFiniteError>("in ", runs_[run].string(), ", ", error.what());
      }
    });
  }

  /// The progress of all the runs, of which this rank has written `written`.
  Progress total(Share written) {
    const auto own_progress = [&] {
      MessageWriter write;
      write(written);
      for (int64_t run = written.first; run < written.end; ++run) describe(each_[run], write);
      return write.take();
    };
    for (const std::string& message : control_.ranks.gather(own_progress)) {
      MessageReader read(message);
      Share theirs;
      read(theirs);
      for (int64_t run = theirs.first; run < theirs.end; ++run) {
        Progress progress;
        describe(progress, read);
        record(run, progress);
      }
    }
    return sum({0, std::ssize(runs_)});
  }

 private:
  template <class Carry>
  static void describe(Progress& progress, Carry& carry) {
    for (int64_t* count :
         {&progress.steps, &progress.total_steps, &progress.resumed_steps, &progress.updates})
      carry(*count);
    carry(progress.mean_return);
    carry(progress.restarted_episodes);
    size_t warnings = progress.warnings.size();
    carry(warnings);
    progress.warnings.resize(warnings);
    for (std::string& warning : progress.warnings) carry(warning);
  }

  void note_start(const fs::path& run) {
    const std::scoped_lock lock(reporting_);
    std::error_code ignored;
    remove(report_path(folder_), ignored);  // After a kill, it would pass for a current one.
    if (control_.on_start) control_.on_start(run);
  }

  void record(int64_t run, const Progress& progress) {
    for (size_t i = each_[run].warnings.size(); i < progress.warnings.size(); ++i)
      warnings_.push_back(
          text("in ", runs_[run].lexically_relative(folder_).string(), ", ", progress.warnings[i]));
    each_[run] = progress;
  }

  Progress sum(Share runs) const {
    Progress sum{.seconds = since_start_.seconds(), .warnings = warnings_};
    double returns = 0, with_return = 0;
    for (const Progress& one : std::span(each_).subspan(runs.first, runs.size())) {
      sum.steps += one.steps;
      // The last iteration may pass a run's total, which must not make up for another run.
      sum.total_steps += std::max(one.total_steps, one.steps);
      sum.resumed_steps += one.resumed_steps;
      sum.updates += one.updates;
      sum.restarted_episodes |= one.restarted_episodes && one.resumed_steps > 0;
      returns += one.mean_return.value_or(0);
      with_return += one.mean_return ? 1 : 0;
    }
    if (with_return > 0) sum.mean_return = returns / with_return;
    return sum;
  }

  const fs::path& folder_;
  const RunControl& control_;
  std::vector<fs::path> runs_;
  std::vector<Config> configs_;
  std::optional<int64_t> new_total_;
  std::vector<Progress> each_;
  std::vector<std::string> warnings_;
  std::mutex reporting_;
  Stopwatch since_start_;
};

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

fs::path create_seeds(Config config, int64_t count, fs::path folder, const fs::path& init, RunControl control,
                      const Grid& grid) {
  Option{"seeds", &count, {}, {1, kMostSeeds}}.validate();
  require_same_run(config, control);
  const Ranks ranks = std::exchange(control.ranks, {});
  return from_first(
      ranks, [&] { return create_all(config, count, grid, std::move(folder), init, control).string(); });
}

Progress resume_seeds(const fs::path& folder, const std::function<void(Config&)>& amend,
                      const RunControl& control, const Outside& outside) {
  const Ranks& ranks = control.ranks;
  Progress sum;
  ranks.together([&] {
    std::optional<FolderLock> lock;
    from_first(ranks, [&] {
      if (seed_folders(folder).empty()) fail<InputError>(folder.string(), " holds no seeds' runs");
      lock.emplace(folder);
      unstage(folder);  // A kill may have come between two moves.
      return std::string();
    });
    Seeds seeds(folder, amend, control);
    from_first(ranks, [&] {
      seeds.record_total();
      return std::string();
    });
    std::exception_ptr failure;
    const auto [own, group] = seeds.divide();
    try {
      seeds.resume(own, group, outside);
    } catch (...) {
      failure = std::current_exception();
    }
    sum = seeds.total(group.is_first() ? own : Share());
    if (ranks.is_first() && !is_regular_file(report_path(folder))) report_on(folder, sum, control);
    if (failure) std::rethrow_exception(failure);
  });
  return sum;
}

SeedScores evaluate_seeds(const fs::path& folder, int64_t episodes, uint64_t seed, ThreadPool& threads,
                          const Ranks& ranks, const Outside& outside) {
  const std::vector<fs::path> runs = seed_folders(folder);
  ThreadPool* const pool = run_config(runs.at(0)).is_built_in() ? &threads : nullptr;
  const Tensors scores = mean_over_shards({pool, ranks}, std::ssize(runs), [&](int64_t run, size_t) {
    const Evaluation result =
        evaluate_run(outside.open(runs[run], /*resumes=*/false), runs[run], episodes, seed);
    Tensors score{{text(run, ".return"), tensor(result.mean_return)}};
    score.add_all(result.details, text(run, ".details."));
    return score;
  });
  std::vector<double> returns;
  std::vector<Tensors> details;
  for (size_t run = 0; run < runs.size(); ++run) {
    returns.push_back(scores[text(run, ".return")].item());
    details.push_back(scores.under(text(run, ".details.")));
  }
  return {runs, episodes, returns, details, confidence_interval(returns)};
}

}  // namespace pullback
