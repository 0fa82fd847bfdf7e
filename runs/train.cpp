#include <algorithm>
#include <utility>

#include <pullback/engine/files/checksum.h>
#include <pullback/engine/files/files.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/ranks/cooperation.h>
#include <pullback/engine/ranks/message.h>
#include <pullback/engine/support/stopwatch.h>
#include <pullback/runs/files/best_policy.h>
#include <pullback/runs/files/metrics_file.h>
#include <pullback/runs/guards.h>
#include <pullback/runs/prepare_training.h>
#include <pullback/runs/report/reporter.h>
#include <pullback/runs/train.h>

namespace pullback {
namespace {

void operator+=(Episodes& total, const Episodes& more) {
  total = {total.count + more.count, total.total_return + more.total_return,
           total.total_length + more.total_length};
}

/// The driver's own part of a checkpoint.
struct Ledger {
  int64_t steps = 0, updates = 0, logged_steps = 0, rows = 0;
  std::optional<double> mean_return;
  Episodes unlogged, unscored;

  Tensors save() const {
    const auto named = [](const Episodes& episodes) -> Tensors {
      return {{"count", tensor(episodes.count)},
              {"total_return", tensor(episodes.total_return)},
              {"total_length", tensor(episodes.total_length)}};
    };
    Tensors all{{"steps", tensor(steps)},
                {"updates", tensor(updates)},
                {"logged_steps", tensor(logged_steps)},
                {"rows", tensor(rows)},
                {"mean_return", tensor(mean_return.value_or(std::nan("")))}};
    all.add_all(named(unlogged), "unlogged.");
    all.add_all(named(unscored), "unscored.");
    return all;
  }

  static Ledger load(const Tensors& saved) {
    assign(variables(Ledger().save()), saved);  // Checks every name, type and shape.
    const auto count = [&](const std::string& name) {
      const int64_t value = saved[name].data<int64_t>()[0];
      if (value < 0 || value > INT64_MAX / 2) fail("'", name, "' is not a count");
      return value;
    };
    const auto episodes = [&](const std::string& name) {
      return Episodes{count(name + ".count"), saved[name + ".total_return"].item(),
                      saved[name + ".total_length"].item()};
    };
    const double last = saved["mean_return"].item();
    return {.steps = count("steps"),
            .updates = count("updates"),
            .logged_steps = count("logged_steps"),
            .rows = count("rows"),
            .mean_return = std::isnan(last) ? std::nullopt : std::optional(last),
            .unlogged = episodes("unlogged"),
            .unscored = episodes("unscored")};
  }
};

Ledger restore_all(Practice& practice, const std::filesystem::path& folder, Progress& progress) {
  Ledger ledger;
  Checkpoint::load_into(folder, practice.learner(), [&](const Checkpoint& rest) {
    ledger = Ledger::load(rest.run);
    progress.updates = practice.learner().updates();
    progress.restarted_episodes = !practice.restore(rest.practice);
  });
  progress.steps = progress.resumed_steps = ledger.steps;
  progress.mean_return = ledger.mean_return;
  return ledger;
}

class Trainer {
 public:
  Trainer(Practice& practice, const TrainOptions& options)
      : practice_(practice),
        learner_(practice.learner()),
        options_(options),
        ranks_(practice.ranks()),
        score_metric_(practice.score_metric()),
        progress_{.total_steps = options.steps} {
    if (options.steps < 1) fail<InputError>("steps must be at least 1, but is ", options.steps);
    require_same(ranks_, "their CPU kernels", Device::cpu().description());
    require_same(ranks_, "their options for training",
                 text("steps = ", options.steps, "\nlog_every = ", options.log_every, '\n',
                      has_folder() ? "a folder" : "no folder"));
    if (!has_folder()) {
      require_same_learners();
      return;
    }
    open(options.out);
    if (!ranks_.is_first()) return;
    if (!finished()) open_records(options.out);
    if (options.report) reporter_.emplace(options.out);
  }

  Progress run() {
    if (options_.guards && ranks_.is_first()) guards_.emplace(learner_);
    try {
      for (bool stops = false; !stops && !finished();) {
        iterate();
        if (finished() || ledger_.steps - ledger_.logged_steps >= options_.log_every) log();
        // Signals and clocks are each rank's own.
        const bool pauses = ranks_.any(is_told_to_stop() || is_save_due());
        stops = pauses && ranks_.any(is_told_to_stop());
        if (guards_) check_guards(stops || finished());
        if (has_folder() && (pauses || finished())) save();
      }
    } catch (const NonFiniteError& error) {
      const std::string left =
          text("\nThe checkpoint from step ", saved_steps_, " is intact in ", options_.out.string());
      const std::string failure =
          text("after ", ledger_.steps, " steps and ", learner_.updates(), " updates, ", error.what());
      progress_.warnings.push_back("training failed " + failure);
      if (reporter_) reporter_->write(nullptr, current());
      fail<NonFiniteError>(failure, metrics_ ? left : "");
    }
    if (reporter_) write_report();
    return current();
  }

 private:
  bool finished() const { return ledger_.steps >= options_.steps; }
  bool is_told_to_stop() const { return options_.stop != nullptr && *options_.stop; }
  bool has_folder() const { return !options_.out.empty(); }
  bool is_save_due() const { return has_folder() && since_save_.seconds() >= options_.checkpoint_seconds; }

  void tell(const Progress& progress) const {
    if (options_.on_progress && ranks_.is_first()) options_.on_progress(progress);
  }

  // The checkpoint is the first file to be written, so that whatever else a kill leaves can be resumed.
  void open(const std::filesystem::path& folder) {
    if (ranks_.any(ranks_.is_first() && claim(folder))) {
      ledger_ = restore_all(practice_, checkpoint_path(folder), progress_);
      saved_steps_ = ledger_.steps;
      require_same_learners();
    } else {
      require_finite_weights();
      require_same_learners();
      save_checkpoint();
    }
  }

  /// Returns whether there is a checkpoint to resume from.
  bool claim(const std::filesystem::path& folder) {
    create_folder(folder);
    lock_.emplace(folder);
    if (options_.resume && exists(checkpoint_path(folder))) return true;
    for (const auto& file : {checkpoint_path(folder), metrics_path(folder), best_path(folder)}) {
      if (exists(file))
        fail<InputError>(folder.string(), " already holds a run's ", file.filename().string());
    }
    return false;
  }

  void open_records(const std::filesystem::path& folder) {
    best_.emplace(best_path(folder), options_.metadata);
    if (options_.on_start) options_.on_start();
    if (const int64_t rows = metrics_.emplace(metrics_path(folder), ledger_.steps).rows();
        rows != ledger_.rows) {
      progress_.warnings.push_back(
          text(metrics_path(folder).string(), " has ", rows, " of the ", ledger_.rows,
               " rows that were written before the checkpoint; the run goes on after them"));
      ledger_.rows = rows;
    }
  }

  void iterate() {
    const UseThreads shared(learner_.threads());
    learner_.set_progress(static_cast<double>(ledger_.steps) / static_cast<double>(options_.steps));
    take_traffic(ranks_);  // That of saving belongs to neither part.
    const Stopwatch collecting;
    ledger_.steps += practice_.collect();
    progress_.collect_seconds += collecting.seconds();
    progress_.collect_traffic += take_traffic(ranks_);
    count_episodes();
    if (reporter_ && (finished() || is_told_to_stop())) reporter_->inspect(learner_);
    const Stopwatch updating;
    learner_.update();
    progress_.update_seconds += updating.seconds();
    progress_.update_traffic += take_traffic(ranks_);
  }

  /// This comes before the update, so that a score goes to the policy that has just played.
  void count_episodes() {
    const Episodes ended = practice_.take_episodes();
    ledger_.unlogged += ended;
    if (!best_ || score_metric_) return;
    ledger_.unscored += ended;
    if (!BestPolicy::can_score(ledger_.unscored)) return;
    const Episodes scored = std::exchange(ledger_.unscored, {});
    best_->offer(scored.total_return / static_cast<double>(scored.count), learner_, ledger_.steps);
  }

  void check_guards(bool final) {
    std::vector<std::string> warnings = guards_.value().check(ledger_.steps - progress_.resumed_steps, final);
    for (const std::string& warning : practice_.current_warnings()) {
      if (std::ranges::count(progress_.warnings, warning) == 0) warnings.push_back(warning);
    }
    std::ranges::copy(warnings, std::back_inserter(progress_.warnings));
    if (!warnings.empty()) tell(current());
  }

  const Progress& current() {
    progress_.steps = ledger_.steps;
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
      if (best_ && name == score_metric_) best_->offer(value, learner_, row.steps);
    }
    if (metrics_) {
      for (const std::string& name : metrics_->append(
               {{"steps", row.steps}, {"updates", row.updates}, {"episodes", episodes.count}}, row.metrics))
        progress_.warnings.push_back(
            text("metrics.csv was begun without a column for ", name, ", so that is left out"));
      row.warnings = progress_.warnings;
    }
    tell(row);
  }

  // The checkpoint goes last, because resuming from it will not write again what came before it.
  void save() {
    require_finite_weights();
    try {
      require_same_learners();
      if (metrics_) metrics_->sync();
      if (best_) best_->save(learner_, ledger_.steps);
      save_checkpoint();
    } catch (const Error& error) {
      fail(error.what(), "\nThe run in ", options_.out.string(),
           " can still be resumed, from its last checkpoint");
    }
  }

  // This follows the last checkpoint. A run that had finished already may have been killed between the two.
  void write_report() {
    if (!metrics_ && reporter_->is_written(ledger_.steps)) return;
    reporter_->write(&practice_, current());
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
    const auto in_place = [](const std::string&, const Variable& variable) { return detail::live(variable); };
    const Tensors practice = practice_.save();
    ledger_.updates = learner_.updates();
    if (ranks_.is_first()) {
      Checkpoint{.agent = learner_.state().map(in_place),
                 .practice = practice,
                 .run = ledger_.save(),
                 .policy = learner_.policy(),
                 .metadata = options_.metadata}
          .save(checkpoint_path(options_.out));
    }
    saved_steps_ = ledger_.steps;
    since_save_ = {};
  }

  Practice& practice_;
  Learner& learner_;
  const TrainOptions& options_;
  Ranks ranks_;
  std::optional<std::string> score_metric_;
  Progress progress_;
  Ledger ledger_;
  std::optional<FolderLock> lock_;
  std::optional<MetricsFile> metrics_;
  std::optional<BestPolicy> best_;
  std::optional<Guards> guards_;
  std::optional<report::Reporter> reporter_;
  int64_t saved_steps_ = 0;
  Stopwatch since_start_, since_save_;
};

}  // namespace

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
  practice.ranks().together([&] { const Trainer opened(practice, options); });
}

Progress restore(Practice& practice, const std::filesystem::path& folder) {
  Progress progress;
  practice.ranks().together([&] { restore_all(practice, folder, progress); });
  return progress;
}

}  // namespace pullback
