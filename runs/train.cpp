#include <algorithm>
#include <utility>

#include <pullback/engine/files/checksum.h>
#include <pullback/engine/files/files.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/ranks/cooperation.h>
#include <pullback/engine/ranks/message.h>
#include <pullback/runs/evaluation.h>
#include <pullback/runs/files/best_policy.h>
#include <pullback/runs/files/metrics_file.h>
#include <pullback/runs/files/run_state.h>
#include <pullback/runs/guards.h>
#include <pullback/runs/prepare_training.h>
#include <pullback/runs/report/reporter.h>
#include <pullback/runs/save_schedule.h>
#include <pullback/runs/stop_deadline.h>
#include <pullback/runs/train.h>

namespace pullback {
namespace {

Settings all_settings(Algorithm& algorithm) {
  Settings all = algorithm.learner().settings();
  all.merge(Settings(algorithm.traits().settings));
  return all;
}

double mean_return(const Episodes& episodes) {
  return episodes.total_return / static_cast<double>(episodes.count);
}

/// The steps of an unfinished iteration count, but cannot complete a run.
int64_t steps_so_far(const RunState& state, int64_t total) {
  return std::max(state.steps, std::min(state.steps + state.pending_steps, total - 1));
}

RunState restore_all(Algorithm& algorithm, const std::filesystem::path& folder, Progress& progress) {
  RunState state;
  Checkpoint::load_into(folder, algorithm.learner(), all_settings(algorithm), [&](const Checkpoint& rest) {
    state = RunState::load(rest.run);
    progress.updates = algorithm.learner().updates();
    progress.restarted_episodes = !algorithm.restore(rest.algorithm);
  });
  progress.steps = progress.resumed_steps =
      steps_so_far(state, progress.total_steps > 0 ? progress.total_steps : INT64_MAX);
  progress.mean_return = state.mean_return;
  return state;
}

Device device_of(const Learner& learner) {
  const Variables learned = learner.learned();
  return learned.size() > 0 ? learned.begin()->second.device() : Device::cpu();
}

class Trainer {
 public:
  Trainer(Algorithm& algorithm, const TrainOptions& options)
      : algorithm_(algorithm),
        learner_(algorithm.learner()),
        options_(options),
        folder_(options.out.empty() ? options.out : absolute(options.out)),
        ranks_(algorithm.traits().ranks),
        device_(device_of(learner_)),
        score_metric_(algorithm.traits().score_metric),
        progress_{.total_steps = options.steps},
        deadline_(options.stop),
        saves_(learner_, options.checkpoint_seconds) {
    if (options.steps < 1) fail<InputError>("steps must be at least 1, but is ", options.steps);
    if (RunEvaluation::is_live(options.evaluation) &&
        (options.evaluation.episodes < 1 || !options.evaluation.environment.make_one))
      fail<InputError>("eval_every and stop_return need an environment, and eval_episodes of at least 1");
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
        !interruptibly([&] { state_ = restore_all(algorithm_, checkpoint_path(folder_), progress_); })) {
      progress_.steps = progress_.resumed_steps = saved_run_state(folder_).value_or(RunState()).steps;
      return false;
    }
    if (!finished()) require_time_to_learn(learner_, options_.steps);
    if (!resumes) require_finite_weights();
    require_same_learners();
    if (!resumes) save_checkpoint();
    saved_ = state_;
    if (!ranks_.is_first()) return true;
    if (!finished()) open_records();
    if (options_.report) reporter_.emplace(folder_);
    return true;
  }

  Progress run() {
    if (!open()) return progress_;
    if (options_.evaluation.episodes > 0) evaluation_.emplace(algorithm_, options_, folder_, state_.steps);
    if (options_.guards && ranks_.is_first()) guards_.emplace(learner_);
    try {
      for (bool stops = false; !stops && !finished();) {
        const Stopwatch advancing;
        if (!interruptibly([&] { advance(); })) return abandon();
        // Saving after a step was given up costs an exact resume, which is worth it only to keep an update.
        if (deadline_.has_interrupted() && learner_.updates() == saved_.updates) return abandon();
        const bool is_between_iterations = state_.pending_steps == 0;
        const bool wants_to_stop = is_between_iterations
                                       ? deadline_.is_told_to_stop()
                                       : deadline_.seconds_waited() > StopDeadline::kSecondsToFinish;
        const bool is_fragile =
            advancing.seconds() > StopDeadline::kSecondsToPause - StopDeadline::kSecondsToFinish;
        // Signals and clocks are each rank's own.
        const bool pauses = ranks_.any(wants_to_stop || (has_folder() && is_save_due(is_fragile)));
        stops = pauses && ranks_.any(wants_to_stop);
        if (guards_ && is_between_iterations) check_guards(stops || finished());
        if (has_folder() && (pauses || finished())) save();
      }
    } catch (const NonFiniteError& error) {
      const std::string left = text("\nThe checkpoint from step ", saved_.steps + saved_.pending_steps,
                                    " is intact in ", as_seen_from_here(folder_).string());
      const std::string failure = text("after ", state_.steps + state_.pending_steps, " steps and ",
                                       learner_.updates(), " updates, ", error.what());
      progress_.warnings.push_back("training failed " + failure);
      if (reporter_) reporter_->write(nullptr, current());
      fail<NonFiniteError>(failure, metrics_ ? left : "");
    }
    if (evaluation_ && finished() && !finish_evaluation()) return abandon();
    if (reporter_) write_report();
    return current();
  }

 private:
  bool finished() const { return state_.steps >= options_.steps || state_.total_cut_short == options_.steps; }
  bool has_folder() const { return !folder_.empty(); }

  /// The shortest intervals are meant for iterations, and not for each of their pauses.
  bool is_save_due(bool is_fragile) {
    constexpr double kLongIteration = 1;
    return (state_.pending_steps == 0 || since_iteration_.seconds() > kLongIteration) &&
           saves_.is_due(is_fragile);
  }

  /// Work is given up only where a checkpoint stands behind it, and no other rank waits for it.
  bool interruptibly(const std::function<void()>& work) {
    const Interrupter::Scope scope(has_folder() && ranks_.size() == 1 ? &deadline_ : nullptr);
    try {
      work();
      return true;
    } catch (...) {
      if (!deadline_.has_interrupted()) throw;
      return false;
    }
  }

  /// The learner is partway through a change, so the last checkpoint stands.
  Progress abandon() {
    state_ = saved_;
    current();
    progress_.updates = saved_.updates;
    if (reporter_) reporter_->write_unfinished(progress_);
    return progress_;
  }

  /// Returns false if it was interrupted. Like a report, it must never cost a run.
  bool finish_evaluation() {
    try {
      return interruptibly([&] { evaluation_.value().finish(); });
    } catch (const std::exception& error) {
      progress_.warnings.push_back(text("the run's policies were not evaluated: ", error.what()));
      tell(current());
      return true;
    }
  }

  void tell(const Progress& progress) {
    if (!options_.on_progress || !ranks_.is_first()) return;
    const Interrupter::Scope its_own_business(nullptr);
    const bool was_told = deadline_.is_told_to_stop();
    options_.on_progress(progress);
    // A callback that stops the run would still like its whole report.
    if (deadline_.is_told_to_stop() != was_told) deadline_.become_endless();
  }

  /// Returns whether there is a checkpoint to resume from.
  bool claim() {
    create_folder(folder_);
    lock_.emplace(folder_);
    if (options_.resume && exists(checkpoint_path(folder_))) return true;
    for (const auto& file :
         {checkpoint_path(folder_), metrics_path(folder_), best_path(folder_), timing_path(folder_),
          evaluation_path(folder_), unscored_path(folder_), video_path(folder_)}) {
      if (exists(file))
        fail<InputError>(as_seen_from_here(folder_).string(), " already holds a run's ",
                         file.filename().string(), "; choose another folder, or set .resume = true");
    }
    return false;
  }

  void open_records() {
    const double kept = best_.emplace(best_path(folder_), options_.metadata).score();
    if (state_.scores.is_empty() && state_.is_first_version && !std::isnan(kept)) state_.scores.add(kept);
    if (options_.on_start) options_.on_start();
    if (const int64_t rows = metrics_.emplace(metrics_path(folder_), state_.steps).rows();
        rows != state_.rows) {
      progress_.warnings.push_back(
          text(as_seen_from_here(metrics_path(folder_)).string(), " has ", rows, " of the ", state_.rows,
               " rows that were written before the checkpoint; the run goes on after them"));
      state_.rows = rows;
    }
    timing_.emplace(timing_path(folder_), state_.steps);
  }

  /// Collects for a moment, and learns if that completes an iteration.
  void advance() {
    const UseThreads shared(learner_.threads());
    learner_.set_progress(static_cast<double>(state_.steps) / static_cast<double>(options_.steps));
    take_traffic(ranks_);  // That of saving belongs to neither part.
    const Collected collected = collect();
    if (!collected.is_ready) return;
    state_.steps += std::exchange(state_.pending_steps, 0);
    count_episodes(collected.episodes);
    if (reporter_ && (finished() || deadline_.is_told_to_stop())) reporter_->inspect(learner_);
    const Stopwatch updating;
    learner_.update();
    progress_.update_seconds += updating.seconds();
    progress_.update_traffic += take_traffic(ranks_);
    if (finished() || state_.steps - state_.logged_steps >= options_.log_every) log();
    since_iteration_ = {};
  }

  Collected collect() {
    constexpr double kSecondsBetweenPauses = 0.02;
    constexpr int64_t kStepsOfRanks = 256;  // Their clocks would not agree.
    constexpr int64_t kMostAtOnce = 1 << 20;
    const Stopwatch collecting;
    const Collected collected = algorithm_.collect(ranks_.size() > 1 ? kStepsOfRanks : steps_at_once_);
    const double seconds = collecting.seconds();
    if (seconds > 2 * kSecondsBetweenPauses) steps_at_once_ = (steps_at_once_ + 1) / 2;
    if (seconds < kSecondsBetweenPauses && !collected.is_ready)
      steps_at_once_ = std::min(2 * steps_at_once_, kMostAtOnce);
    state_.pending_steps += collected.steps;
    progress_.collect_seconds += seconds;
    progress_.collect_traffic += take_traffic(ranks_);
    return collected;
  }

  /// This comes before the update, so that a score goes to the policy that has just played.
  void count_episodes(const Episodes& ended) {
    has_earned_ = has_earned_ || ended.total_return != 0;
    episodes_ += ended.count;
    state_.count(ended, best_ && !score_metric_ && !RunEvaluation::is_live(options_.evaluation));
    if (BestPolicy::share_of_score(state_.unscored) < 1) return;
    // Earlier policies played most of them, so the latest must be good too.
    note_score(mean_return(std::exchange(state_.unscored, {})), show_no_collapse(ended));
  }

  bool show_no_collapse(const Episodes& few) const {
    return few.count == 0 || state_.scores.is_good(mean_return(few), BestPolicy::share_of_score(few));
  }

  void note_score(double score, bool is_plausible = true) {
    if (!best_ || !std::isfinite(score)) return;
    state_.scores.add(score);
    if (is_plausible && state_.scores.is_doing_well()) best_->keep(learner_, state_.steps, score);
  }

  /// What only a whole run can show.
  std::optional<std::string> lack_of_signal() {
    constexpr int64_t kManyEpisodes = 100, kLongEpisode = 2000;
    if (episodes_ >= kManyEpisodes && !has_earned_)
      return text("all ", episodes_,
                  " episodes returned 0, so there was nothing to learn from; check the reward");
    if (!state_.mean_return && state_.steps >= kLongEpisode * algorithm_.envs().spec().count)
      return "no episode has ended; give the environment a limit, such as Gymnasium's TimeLimit";
    return std::nullopt;
  }

  void check_guards(bool final) {
    std::vector<std::string> warnings =
        guards_.value().check(std::max<int64_t>(state_.steps - progress_.resumed_steps, 0), final);
    std::vector<std::string> others = algorithm_.warnings();
    std::ranges::copy(device_.warnings(), std::back_inserter(others));
    if (const auto lack = finished() ? lack_of_signal() : std::nullopt) others.push_back(*lack);
    for (const std::string& warning : others) {
      if (std::ranges::count(progress_.warnings, warning) == 0) warnings.push_back(warning);
    }
    std::ranges::copy(warnings, std::back_inserter(progress_.warnings));
    if (!warnings.empty()) tell(current());
  }

  const Progress& current() {
    progress_.steps = steps_so_far(state_, options_.steps);
    if (finished()) progress_.total_steps = std::min(options_.steps, progress_.steps);
    progress_.mean_return = state_.mean_return;
    progress_.updates = learner_.updates();
    progress_.seconds = since_start_.seconds();
    return progress_;
  }

  void note_evaluation(double score) {
    note_score(score);
    if (ranks_.any(score >= options_.evaluation.stop_return.value_or(HUGE_VAL)))
      state_.total_cut_short = options_.steps;
  }

  /// Times have a file of their own, so that the others are the same in every run.
  void log_time() {
    std::vector<double> before = timing_.value().last_kept();
    before.resize(4);
    timing_.value().append({{"steps", state_.steps}},
                           {{"seconds", before[1] + progress_.seconds},
                            {"collect_seconds", before[2] + progress_.collect_seconds},
                            {"update_seconds", before[3] + progress_.update_seconds}});
  }

  void log() {
    const int64_t earlier_steps = std::exchange(state_.logged_steps, state_.steps);
    const std::optional<double> score =
        evaluation_ ? evaluation_->note_row(earlier_steps, state_.steps) : std::nullopt;
    if (score) note_evaluation(*score);
    ++state_.rows;
    const Episodes episodes = std::exchange(state_.unlogged, {});
    const double count = episodes.count > 0 ? static_cast<double>(episodes.count) : std::nan("");
    if (episodes.count > 0) state_.mean_return = episodes.total_return / count;
    Progress row = current();
    row.eval_return = score;
    row.metrics = {{"return", episodes.total_return / count}, {"length", episodes.total_length / count}};
    std::ranges::move(algorithm_.take_metrics(), std::back_inserter(row.metrics));
    for (const auto& [name, value] : row.metrics) {
      if (name == score_metric_) note_score(value);
    }
    if (metrics_) {
      for (const std::string& name : metrics_->append(
               {{"steps", row.steps}, {"updates", row.updates}, {"episodes", episodes.count}}, row.metrics))
        progress_.warnings.push_back(
            text("metrics.csv was begun without a column for ", name, ", so that is left out"));
      row.warnings = progress_.warnings;
      log_time();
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
      if (best_ && finished() && state_.scores.is_doing_well() && show_no_collapse(state_.unscored))
        best_->keep(learner_, state_.steps, best_->score());
      if (best_) best_->save(learner_, state_.steps);
      if (evaluation_) evaluation_->save(finished());
      std::error_code no_video;
      if (metrics_) remove(video_path(folder_), no_video);  // It shows an earlier policy.
      save_checkpoint();
    } catch (const Error& error) {
      fail(error.what(), "\nThe run in ", as_seen_from_here(folder_).string(),
           " can still be resumed, from its last checkpoint");
    }
  }

  // This follows the last checkpoint. A run that had finished already may have been killed between the two.
  void write_report() {
    if (!metrics_ && reporter_->is_written(state_.steps)) return;
    if (!interruptibly([&] { reporter_->write(&algorithm_, current()); }))
      reporter_->write_unfinished(progress_);
    std::ranges::copy(reporter_->notes(), std::back_inserter(progress_.warnings));
    if (!reporter_->notes().empty()) tell(progress_);
  }

  void require_finite_weights() const {
    for (const auto& [name, value] : learner_.learned())
      check_finite(value.read().to(Device::cpu()), text('\'', name, '\''));
  }

  /// Machines with different maths libraries, say, could drift apart, and nothing else would show it.
  void require_same_learners() const {
    if (ranks_.size() == 1) return;
    MessageWriter weights;
    weights(Tensors(learner_.learned()));
    require_same(ranks_, "what they have learned",
                 text(state_.steps, " steps\nweights with the checksum ", checksum(weights.take())));
  }

  void save_checkpoint() {
    const Stopwatch saving;
    const Tensors algorithm = algorithm_.save();
    state_.updates = learner_.updates();
    if (ranks_.is_first()) {
      Checkpoint{.agent = in_place(learner_.state()),
                 .algorithm = algorithm,
                 .run = state_.save(),
                 .policy = learner_.policy(),
                 .settings = all_settings(algorithm_),
                 .metadata = options_.metadata}
          .save(checkpoint_path(folder_));
    }
    saved_ = state_;
    saves_.note_save(saving.seconds());
  }

  Algorithm& algorithm_;
  Learner& learner_;
  const TrainOptions& options_;
  std::filesystem::path folder_;  ///< Absolute, because an environment may change the working directory
  Ranks ranks_;
  Device device_;
  std::optional<std::string> score_metric_;
  Progress progress_;
  RunState state_, saved_;
  StopDeadline deadline_;
  SaveSchedule saves_;
  int64_t steps_at_once_ = 1;
  std::optional<FolderLock> lock_;
  std::optional<MetricsFile> metrics_, timing_;
  std::optional<RunEvaluation> evaluation_;
  std::optional<BestPolicy> best_;
  std::optional<Guards> guards_;
  int64_t episodes_ = 0;  ///< Since this call began
  bool has_earned_ = false;
  std::optional<report::Reporter> reporter_;
  Stopwatch since_start_, since_iteration_;
};

}  // namespace

void require_time_to_learn(const Learner& learner, int64_t steps) {
  if (learner.warmup() <= steps) return;
  fail<InputError>("the warmup before the first update is ", learner.warmup(),
                   " steps, but the whole run has ", steps, "; lower warmup, or raise steps");
}

Progress train(Algorithm& algorithm, const TrainOptions& options) {
  Progress progress;
  algorithm.traits().ranks.together([&] { progress = Trainer(algorithm, options).run(); });
  return progress;
}

Progress train(Agent& agent, Envs& envs, const TrainOptions& options) {
  Play play(agent, envs);
  return train(play, options);
}

void prepare_training(Algorithm& algorithm, const TrainOptions& options) {
  algorithm.traits().ranks.together([&] { Trainer(algorithm, options).open(); });
}

Progress restore(Algorithm& algorithm, const std::filesystem::path& folder) {
  Progress progress;
  algorithm.traits().ranks.together([&] { restore_all(algorithm, folder, progress); });
  return progress;
}

}  // namespace pullback
