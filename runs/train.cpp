#include <algorithm>
#include <chrono>

#include <pullback/engine/files.h>
#include <pullback/engine/ops.h>
#include <pullback/runs/checkpoint.h>
#include <pullback/runs/guards.h>
#include <pullback/runs/metrics_file.h>
#include <pullback/runs/train.h>

namespace pullback {
namespace {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

struct Restored {
  Progress progress;
  int64_t logged_steps, metrics_bytes;
};

Restored restore_all(Practice& practice, const std::filesystem::path& folder) {
  const Checkpoint checkpoint = Checkpoint::load(folder, /*with_agent=*/false);
  try {
    const auto counter = [&](const char* name) {
      const std::vector<int64_t> values = checkpoint.run[name].to_vector<int64_t>();
      if (values.size() != 1 || values[0] < 0) fail("'", name, "' is not a count");
      return values[0];
    };
    checkpoint.require_fit(practice.learner().policy());
    Checkpoint::load_agent(folder, practice.learner().state());
    Progress progress;
    progress.restarted_episodes = !practice.restore(checkpoint.environments);
    progress.steps = progress.resumed_steps = counter("steps");
    if (const double last = checkpoint.run["mean_return"].item(); !std::isnan(last))
      progress.mean_return = last;
    return {progress, counter("logged_steps"), counter("metrics_bytes")};
  } catch (const Error& error) {
    fail<InputError>(checkpoint_path(folder).string(), " does not fit this run: ", error.what());
  }
}

class Trainer {
 public:
  Trainer(Practice& practice, const TrainOptions& options)
      : practice_(practice),
        learner_(practice.learner()),
        options_(options),
        progress_{.total_steps = options.steps} {
    if (options.steps < 1) fail<InputError>("steps must be at least 1, but is ", options.steps);
    if (options.out.empty()) return;
    const bool has_checkpoint = exists(checkpoint_path(options.out));
    if (has_checkpoint && !options.resume) fail<InputError>(options.out.string(), " already holds a run");
    const int64_t metrics_bytes = has_checkpoint ? resume() : 0;
    if (progress_.finished()) return;
    create_folder(options.out);
    metrics_.emplace(metrics_path(options.out), metrics_bytes);
    if (!has_checkpoint) save();
    if (options.on_start) options.on_start();
  }

  Progress run() {
    if (options_.guards) guards_.emplace(learner_);
    try {
      for (bool stops = false; !stops && !progress_.finished();) {
        iterate();
        if (progress_.finished() || progress_.steps - logged_steps_ >= options_.log_every) log();
        stops = options_.stop != nullptr && *options_.stop;
        if (guards_) check_guards(stops || progress_.finished());
        if (metrics_ &&
            (stops || progress_.finished() || since_save_.seconds() >= options_.checkpoint_seconds))
          save();
      }
    } catch (const NonFiniteError& error) {
      const std::string left =
          text("\nThe checkpoint from step ", saved_steps_, " is intact in ", options_.out.string());
      fail<NonFiniteError>("after ", progress_.steps, " steps and ", learner_.updates(), " updates, ",
                           error.what(), metrics_ ? left : "");
    }
    return current();
  }

 private:
  void iterate() {
    learner_.set_progress(static_cast<double>(progress_.steps) / static_cast<double>(options_.steps));
    const Stopwatch collecting;
    progress_.steps += practice_.collect();
    progress_.collect_seconds += collecting.seconds();
    const Stopwatch updating;
    learner_.update();
    progress_.update_seconds += updating.seconds();
  }

  void check_guards(bool final) {
    std::vector<std::string> warnings =
        guards_.value().check(progress_.steps - progress_.resumed_steps, final);
    for (const std::string& warning : practice_.warnings()) {
      if (std::ranges::count(progress_.warnings, warning) == 0) warnings.push_back(warning);
    }
    std::ranges::copy(warnings, std::back_inserter(progress_.warnings));
    if (!warnings.empty() && options_.on_progress) options_.on_progress(current());
  }

  const Progress& current() {
    progress_.updates = learner_.updates();
    progress_.seconds = since_start_.seconds();
    return progress_;
  }

  void log() {
    logged_steps_ = progress_.steps;
    const Episodes episodes = practice_.take_episodes();
    const double count = episodes.count > 0 ? static_cast<double>(episodes.count) : std::nan("");
    if (episodes.count > 0) progress_.mean_return = episodes.total_return / count;
    std::vector<Metric> means{{"return", episodes.total_return / count},
                              {"length", episodes.total_length / count}};
    std::ranges::copy(practice_.take_metrics(), std::back_inserter(means));
    current();
    if (metrics_)
      metrics_->append(
          {{"steps", progress_.steps}, {"updates", progress_.updates}, {"episodes", episodes.count}}, means);
    if (options_.on_progress) options_.on_progress(progress_);
  }

  void save() {
    const Checkpoint checkpoint{
        .agent = learner_.state().map(
            [](const std::string&, const Variable& variable) { return variable.live(); }),
        .environments = practice_.save(),
        .run = {{"steps", tensor(progress_.steps)},
                {"logged_steps", tensor(logged_steps_)},
                {"metrics_bytes", tensor(metrics_.value().bytes())},
                {"mean_return", tensor(progress_.mean_return.value_or(std::nan("")))}},
        .policy = learner_.policy(),
        .metadata = options_.metadata};
    for (const auto& [name, value] : learner_.learned()) check_finite(value, text('\'', name, '\''));
    checkpoint.save(options_.out);
    saved_steps_ = progress_.steps;
    since_save_ = {};
  }

  /// Returns how much of metrics.csv the checkpoint had written.
  int64_t resume() {
    const Restored restored = restore_all(practice_, options_.out);
    progress_ = restored.progress;
    progress_.total_steps = options_.steps;
    saved_steps_ = progress_.steps;
    logged_steps_ = restored.logged_steps;
    return restored.metrics_bytes;
  }

  Practice& practice_;
  Learner& learner_;
  const TrainOptions& options_;
  Progress progress_;
  std::optional<MetricsFile> metrics_;
  std::optional<Guards> guards_;
  int64_t logged_steps_ = 0, saved_steps_ = 0;
  Stopwatch since_start_, since_save_;
};

}  // namespace

Progress train(Practice& practice, const TrainOptions& options) { return Trainer(practice, options).run(); }

Progress train(Agent& agent, Envs& envs, const TrainOptions& options) {
  Play play(agent, envs);
  return train(play, options);
}

Progress restore(Practice& practice, const std::filesystem::path& folder) {
  return restore_all(practice, folder).progress;
}

}  // namespace pullback
