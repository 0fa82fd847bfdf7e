#include <algorithm>
#include <utility>

#include <pullback/engine/files/checksum.h>
#include <pullback/engine/files/files.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/ranks/cooperation.h>
#include <pullback/engine/ranks/message.h>
#include <pullback/runs/files/best_policy.h>
#include <pullback/runs/files/ledger.h>
#include <pullback/runs/files/metrics_file.h>
#include <pullback/runs/guards.h>
#include <pullback/runs/patience.h>
#include <pullback/runs/prepare_training.h>
#include <pullback/runs/report/reporter.h>
#include <pullback/runs/save_schedule.h>
#include <pullback/runs/train.h>

namespace pullback {
namespace {

Settings all_settings(Practice& practice) {
  Settings all = practice.learner().settings();
  all.merge(practice.practice_settings());
  return all;
}

double mean_return(const Episodes& episodes) {
  return episodes.total_return / static_cast<double>(episodes.count);
}

/// The steps of an unfinished iteration count, but cannot complete a run.
int64_t steps_so_far(const Ledger& ledger, int64_t total) {
  return std::max(ledger.steps, std::min(ledger.steps + ledger.pending_steps, total - 1));
}

Ledger restore_all(Practice& practice, const std::filesystem::path& folder, Progress& progress) {
  Ledger ledger;
  Checkpoint::load_into(
      folder, practice.learner(), [&] { return all_settings(practice); },
      [&](const Checkpoint& rest) {
        ledger = Ledger::load(rest.run);
        progress.updates = practice.learner().updates();
        progress.restarted_episodes = !practice.restore(rest.practice);
      });
  progress.steps = progress.resumed_steps =
      steps_so_far(ledger, progress.total_steps > 0 ? progress.total_steps : INT64_MAX);
  progress.mean_return = ledger.mean_return;
  return ledger;
}

class Trainer {
 public:
  Trainer(Practice& practice, const TrainOptions& options)
      : practice_(practice),
        learner_(practice.learner()),
        options_(options),
        folder_(options.out.empty() ? options.out : absolute(options.out)),
        ranks_(practice.ranks()),
        score_metric_(practice.score_metric()),
        progress_{.total_steps = options.steps},
        patience_(options.stop),
        saves_(learner_, options.checkpoint_seconds) {
    if (options.steps < 1) fail<InputError>("steps must be at least 1, but is ", options.steps);
    require_same(ranks_, "their CPU kernels", Device::cpu().description());
    require_same(ranks_, "their options for training",
                 text("steps = ", options.steps, "\nlog_every = ", options.log_every, '\n',
                      has_folder() ? "a folder" : "no folder"));
  }

  /// Returns false if it was interrupted, which leaves the folder as it was.
  bool open() {
    if (!(options_.resume && has_folder())) require_time_to_learn(learner_, options_.steps);
    if (!has_folder()) {
      require_same_learners();
      return true;
    }
    // The checkpoint is the first file to be written, so that whatever else a kill leaves can be resumed.
    const bool resumes = ranks_.any(ranks_.is_first() && claim());
    if (resumes &&
        !interruptibly([&] { ledger_ = restore_all(practice_, checkpoint_path(folder_), progress_); })) {
      progress_.steps = progress_.resumed_steps = saved_ledger(folder_).value_or(Ledger()).steps;
      return false;
    }
    if (!finished()) require_time_to_learn(learner_, options_.steps);
    if (!resumes) require_finite_weights();
    require_same_learners();
    if (!resumes) save_checkpoint();
    saved_ = ledger_;
    if (!ranks_.is_first()) return true;
    if (!finished()) open_records();
    if (options_.report) reporter_.emplace(folder_);
    return true;
  }

  Progress run() {
    if (!open()) return progress_;
    if (options_.guards && ranks_.is_first()) guards_.emplace(learner_);
    try {
      for (bool stops = false; !stops && !finished();) {
        const Stopwatch stretch;
        if (!interruptibly([&] { advance(); })) return abandon();
        const bool is_between_iterations = ledger_.pending_steps == 0;
        const bool wants_to_stop = is_between_iterations
                                       ? patience_.is_told_to_stop()
                                       : patience_.seconds_waited() > Patience::kSecondsToFinish;
        const bool is_fragile = stretch.seconds() > Patience::kSecondsToPause - Patience::kSecondsToFinish;
        // Signals and clocks are each rank's own.
        const bool pauses = ranks_.any(wants_to_stop || (has_folder() && is_save_due(is_fragile)));
        stops = pauses && ranks_.any(wants_to_stop);
        if (guards_ && is_between_iterations) check_guards(stops || finished());
        if (has_folder() && (pauses || finished())) save();
      }
    } catch (const NonFiniteError& error) {
      const std::string left = text("\nThe checkpoint from step ", saved_.steps + saved_.pending_steps,
                                    " is intact in ", as_seen_from_here(folder_).string());
      const std::string failure = text("after ", ledger_.steps + ledger_.pending_steps, " steps and ",
                                       learner_.updates(), " updates, ", error.what());
      progress_.warnings.push_back("training failed " + failure);
      if (reporter_) reporter_->write(nullptr, current());
      fail<NonFiniteError>(failure, metrics_ ? left : "");
    }
    if (reporter_) write_report();
    return current();
  }

 private:
  bool finished() const { return ledger_.steps >= options_.steps; }
  bool has_folder() const { return !folder_.empty(); }

  /// The shortest intervals are meant for iterations, and not for each of their stretches.
  bool is_save_due(bool is_fragile) {
    constexpr double kLongIteration = 1;
    return (ledger_.pending_steps == 0 || since_iteration_.seconds() > kLongIteration) &&
           saves_.is_due(is_fragile);
  }

  /// Work is given up only where a checkpoint stands behind it, and no other rank waits for it.
  bool interruptibly(const std::function<void()>& work) {
    const Interrupter::Scope scope(has_folder() && ranks_.size() == 1 ? &patience_ : nullptr);
    try {
      work();
      return true;
    } catch (...) {
      if (!patience_.has_interrupted()) throw;
      return false;
    }
  }

  /// The learner is partway through a change, so the last checkpoint stands.
  Progress abandon() {
    ledger_ = saved_;
    current();
    progress_.updates = saved_.updates;
    if (reporter_) reporter_->write_unfinished(progress_);
    return progress_;
  }

  void tell(const Progress& progress) {
    if (!options_.on_progress || !ranks_.is_first()) return;
    const Interrupter::Scope its_own_business(nullptr);
    const bool was_told = patience_.is_told_to_stop();
    options_.on_progress(progress);
    // A callback that stops the run would still like its whole report.
    if (patience_.is_told_to_stop() != was_told) patience_.become_endless();
  }

  /// Returns whether there is a checkpoint to resume from.
  bool claim() {
    create_folder(folder_);
    lock_.emplace(folder_);
    if (options_.resume && exists(checkpoint_path(folder_))) return true;
    for (const auto& file : {checkpoint_path(folder_), metrics_path(folder_), best_path(folder_)}) {
      if (exists(file))
        fail<InputError>(as_seen_from_here(folder_).string(), " already holds a run's ",
                         file.filename().string(), "; choose another folder, or set .resume = true");
    }
    return false;
  }

  void open_records() {
    const double kept = best_.emplace(best_path(folder_), options_.metadata).score();
    if (ledger_.scores.is_empty() && ledger_.is_first_version && !std::isnan(kept)) ledger_.scores.add(kept);
    if (options_.on_start) options_.on_start();
    if (const int64_t rows = metrics_.emplace(metrics_path(folder_), ledger_.steps).rows();
        rows != ledger_.rows) {
      progress_.warnings.push_back(
          text(as_seen_from_here(metrics_path(folder_)).string(), " has ", rows, " of the ", ledger_.rows,
               " rows that were written before the checkpoint; the run goes on after them"));
      ledger_.rows = rows;
    }
  }

  /// Plays a stretch, and learns if that completes an iteration.
  void advance() {
    const UseThreads shared(learner_.threads());
    learner_.set_progress(static_cast<double>(ledger_.steps) / static_cast<double>(options_.steps));
    take_traffic(ranks_);  // That of saving belongs to neither part.
    if (!collect()) return;
    ledger_.steps += std::exchange(ledger_.pending_steps, 0);
    count_episodes();
    if (reporter_ && (finished() || patience_.is_told_to_stop())) reporter_->inspect(learner_);
    const Stopwatch updating;
    learner_.update();
    progress_.update_seconds += updating.seconds();
    progress_.update_traffic += take_traffic(ranks_);
    if (finished() || ledger_.steps - ledger_.logged_steps >= options_.log_every) log();
    since_iteration_ = {};
  }

  bool collect() {
    constexpr double kStretchSeconds = 0.02;
    constexpr int64_t kStretchOfRanks = 256;  // Their clocks would not agree.
    const Stopwatch collecting;
    const auto [steps, is_last] = practice_.collect_some(ranks_.size() > 1 ? kStretchOfRanks : stretch_steps_,
                                                         ledger_.pending_steps == 0);
    const double seconds = collecting.seconds();
    if (seconds > 2 * kStretchSeconds) stretch_steps_ = (stretch_steps_ + 1) / 2;
    if (seconds < kStretchSeconds && !is_last) stretch_steps_ *= 2;
    ledger_.pending_steps += steps;
    progress_.collect_seconds += seconds;
    progress_.collect_traffic += take_traffic(ranks_);
    return is_last;
  }

  /// This comes before the update, so that a score goes to the policy that has just played.
  void count_episodes() {
    const Episodes ended = practice_.take_episodes();
    ledger_.count(ended, best_ && !score_metric_);
    if (BestPolicy::share_of_score(ledger_.unscored) < 1) return;
    // Earlier policies played most of them, so the latest must be good too.
    note_score(mean_return(std::exchange(ledger_.unscored, {})), show_no_collapse(ended));
  }

  bool show_no_collapse(const Episodes& few) const {
    return few.count == 0 || ledger_.scores.is_good(mean_return(few), BestPolicy::share_of_score(few));
  }

  void note_score(double score, bool is_plausible = true) {
    if (!best_ || !std::isfinite(score)) return;
    ledger_.scores.add(score);
    if (is_plausible && ledger_.scores.is_doing_well()) best_->keep(learner_, ledger_.steps, score);
  }

  void check_guards(bool final) {
    std::vector<std::string> warnings =
        guards_.value().check(std::max<int64_t>(ledger_.steps - progress_.resumed_steps, 0), final);
    for (const std::string& warning : practice_.current_warnings()) {
      if (std::ranges::count(progress_.warnings, warning) == 0) warnings.push_back(warning);
    }
    std::ranges::copy(warnings, std::back_inserter(progress_.warnings));
    if (!warnings.empty()) tell(current());
  }

  const Progress& current() {
    progress_.steps = steps_so_far(ledger_, options_.steps);
    progress_.mean_return = ledger_.mean_return;
    progress_.updates = learner_.updates();
    progress_.seconds = since_start_.seconds();
    return progress_;
  }

  void log() {
    ledger_.logged_steps = ledger_.steps;
    ++ledger_.rows;
    const Episodes episodes = std::exchange(ledger_.unlogged, {});
    const double count = episodes.count > 0 ? static_cast<double>(episodes.count) : std::nan("");
    if (episodes.count > 0) ledger_.mean_return = episodes.total_return / count;
    Progress row = current();
    row.metrics = {{"return", episodes.total_return / count}, {"length", episodes.total_length / count}};
    std::ranges::move(practice_.take_metrics(), std::back_inserter(row.metrics));
    for (const auto& [name, value] : row.metrics) {
      if (name == score_metric_) note_score(value);
    }
    if (metrics_) {
      for (const std::string& name : metrics_->append(
               {{"steps", row.steps}, {"updates", row.updates}, {"episodes", episodes.count}}, row.metrics))
        progress_.warnings.push_back(
            text("metrics.csv was begun without a column for ", name, ", so that is left out"));
      row.warnings = progress_.warnings;
    }
    row.policy = [this] { return learner_.policy(); };
    tell(row);
  }

  // The checkpoint goes last, because resuming from it will not write again what came before it.
  void save() {
    require_finite_weights();
    try {
      require_same_learners();
      if (metrics_) metrics_->sync();
      if (best_ && finished() && ledger_.scores.is_doing_well() && show_no_collapse(ledger_.unscored))
        best_->keep(learner_, ledger_.steps, best_->score());
      if (best_) best_->save(learner_, ledger_.steps);
      save_checkpoint();
    } catch (const Error& error) {
      fail(error.what(), "\nThe run in ", as_seen_from_here(folder_).string(),
           " can still be resumed, from its last checkpoint");
    }
  }

  // This follows the last checkpoint. A run that had finished already may have been killed between the two.
  void write_report() {
    if (!metrics_ && reporter_->is_written(ledger_.steps)) return;
    if (!interruptibly([&] { reporter_->write(&practice_, current()); }))
      reporter_->write_unfinished(progress_);
    std::ranges::copy(reporter_->notes(), std::back_inserter(progress_.warnings));
    if (!reporter_->notes().empty()) tell(progress_);
  }

  void require_finite_weights() const {
    for (const auto& [name, value] : learner_.learned()) check_finite(value, text('\'', name, '\''));
  }

  /// Machines with different maths libraries, say, could drift apart, and nothing else would show it.
  void require_same_learners() const {
    if (ranks_.size() == 1) return;
    MessageWriter weights;
    weights(Tensors(learner_.learned()));
    require_same(ranks_, "what they have learned",
                 text(ledger_.steps, " steps\nweights with the checksum ", checksum(weights.take())));
  }

  void save_checkpoint() {
    const Stopwatch saving;
    const Tensors practice = practice_.save();
    ledger_.updates = learner_.updates();
    if (ranks_.is_first()) {
      Checkpoint{.agent = in_place(learner_.state()),
                 .practice = practice,
                 .run = ledger_.save(),
                 .policy = learner_.policy(),
                 .settings = all_settings(practice_),
                 .metadata = options_.metadata}
          .save(checkpoint_path(folder_));
    }
    saved_ = ledger_;
    saves_.note_save(saving.seconds());
  }

  Practice& practice_;
  Learner& learner_;
  const TrainOptions& options_;
  std::filesystem::path folder_;  ///< Absolute, because an environment may change the working directory
  Ranks ranks_;
  std::optional<std::string> score_metric_;
  Progress progress_;
  Ledger ledger_, saved_;
  Patience patience_;
  SaveSchedule saves_;
  int64_t stretch_steps_ = 1;
  std::optional<FolderLock> lock_;
  std::optional<MetricsFile> metrics_;
  std::optional<BestPolicy> best_;
  std::optional<Guards> guards_;
  std::optional<report::Reporter> reporter_;
  Stopwatch since_start_, since_iteration_;
};

}  // namespace

void require_time_to_learn(const Learner& learner, int64_t steps) {
  if (learner.warmup() <= steps) return;
  fail<InputError>("the warmup before the first update is ", learner.warmup(),
                   " steps, but the whole run has ", steps, "; lower warmup, or raise steps");
}

Progress train(Practice& practice, const TrainOptions& options) {
  Progress progress;
  practice.ranks().together([&] { progress = Trainer(practice, options).run(); });
  return progress;
}

Progress train(Agent& agent, Envs& envs, const TrainOptions& options) {
  Play play(agent, envs);
  return train(play, options);
}

void prepare_training(Practice& practice, const TrainOptions& options) {
  practice.ranks().together([&] { Trainer(practice, options).open(); });
}

Progress restore(Practice& practice, const std::filesystem::path& folder) {
  Progress progress;
  practice.ranks().together([&] { restore_all(practice, folder, progress); });
  return progress;
}

}  // namespace pullback
