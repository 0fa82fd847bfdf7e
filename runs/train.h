#pragma once

#include <atomic>
#include <filesystem>

#include <pullback/algos/algorithm.h>

namespace pullback {

/// How far a run has come.
struct Progress {
  int64_t steps = 0, total_steps = 0, updates = 0;
  /// The mean over the latest row of metrics in which an episode finished.
  std::optional<double> mean_return{};
  std::optional<double> eval_return{};  ///< In a call that brings a row, if a policy has just been scored
  /// The means in the latest row of metrics. It is empty in a call that only brings a warning.
  std::vector<Metric> metrics{};
  /// During a call that brings a row, this gives the policy as it is now.
  std::function<Policy()> policy{};
  int64_t resumed_steps = 0;        ///< How many of the steps were already done when this call began
  bool restarted_episodes = false;  ///< Whether resuming could not continue the episodes in progress
  double seconds = 0;               ///< In this call
  double collect_seconds = 0, update_seconds = 0;       ///< Two parts of that
  std::vector<std::string> warnings{};                  ///< All that have been given in this call
  detail::Traffic collect_traffic{}, update_traffic{};  ///< With other ranks, in those two parts

  bool finished() const { return steps >= total_steps; }
};

/// How a run scores its deterministic policy, on episodes that leave no trace in training. Unless `every` or
/// `stop_return` is set, ten policies are kept, and scored after training within a twentieth of its steps.
struct EvaluationOptions {
  int64_t episodes = 0;                 ///< For each policy; 0 is off
  int64_t every = 0;                    ///< Steps between scores that are taken at once
  std::optional<double> stop_return{};  ///< The run ends with a score of at least this
  /// For scoring at once, it makes one more. Otherwise it uses training's own, which then start new episodes,
  /// unless they are plentiful.
  EnvironmentType environment{};
  uint64_t seed = 0;
};

/// How long `train` goes on, what it writes, and whom it tells.
struct TrainOptions {
  /// The run's total of environment steps. It ends with the first update at or after this.
  int64_t steps = 100'000;
  /// The run's folder, which is locked while it trains. If it is empty, nothing is written.
  std::filesystem::path out{};
  /// Continues from the checkpoint in `out`, if there is one, which must have the same settings. Without
  /// this, one that is there is an error.
  bool resume = false;
  int64_t log_every = 2000;  ///< The fewest steps between rows of metrics
  /// The time between checkpoints. A large state is saved more rarely, to take at most 2% of the time.
  double checkpoint_seconds = 30;
  bool guards = true;  ///< Whether to watch for the signs of not learning that `Guards` knows
  bool report = true;  ///< Whether to end by writing report.html in `out`. A failure there is only a warning.
  EvaluationOptions evaluation{};
  /// Stored in the checkpoint, for those who read it.
  std::map<std::string, std::string> metadata{};

  /// Called once `out` holds a checkpoint to resume from, unless there is nothing left to do.
  std::function<void()> on_start{};
  /// Called with each row of metrics, and with each new warning.
  std::function<void(const Progress&)> on_progress{};
  /// Once this is true, the run saves and returns within a second. If an update or a step cannot end in that
  /// time it is given up, and then the last checkpoint stands and the learner should be loaded from it.
  const std::atomic<bool>* stop = nullptr;
};

/// Trains any learner, with logging and checkpoints. If something fails, the last good checkpoint is left as
/// it was. A `NonFiniteError` says at which step it arose.
///
/// If the algorithm has several ranks, all call this, and must be able to read `out`. Only rank 0 writes
/// there, watches the guards and calls back. Any rank's `stop` stops them all, and any rank's error is thrown
/// on all.
Progress train(Algorithm& algorithm, const TrainOptions& options = {});
/// The same for an agent in one batch of environments.
Progress train(Agent& agent, Envs& envs, const TrainOptions& options = {});

/// Puts a learner and its environments back as they were at the checkpoint in `folder`, and says how far that
/// was.
Progress restore(Algorithm& algorithm, const std::filesystem::path& folder);

}  // namespace pullback
