#pragma once

#include <pullback/algos/agent.h>

namespace pullback {

/// How `Algorithm::adapt` goes about it.
struct AdaptOptions {
  std::optional<int64_t> steps{};  ///< By default 3, or as many as were trained if that is more
  uint64_t seed = 0;
  /// Whether to play more episodes after the last step, only to know their return.
  bool measure = true;
};

/// What came of adapting to one task.
struct Adaptation {
  Policy policy;
  /// The mean undiscounted return with sampled actions: before adapting, and after each measured step.
  std::vector<double> returns;
};

/// A learner with its source of experience, which advances a run by an iteration: `collect`, and then the
/// learner's `update`.
class Algorithm {
 public:
  struct Traits {
    Ranks ranks{};  ///< Those that share its work. Only rank 0 is asked for a summary, or for its learner's
                    ///< losses.
    Settings settings{};  ///< Beside the learner's. Resuming refuses other values.
    /// The metric that scores the present policy, if the returns of training are no guide to which is best.
    std::optional<std::string> score_metric{};
  };

  /// The learner must outlive this.
  Algorithm(Learner& learner, Traits traits) : learner_(learner), traits_(std::move(traits)) {}
  Algorithm(const Algorithm&) = delete;
  Algorithm& operator=(const Algorithm&) = delete;
  virtual ~Algorithm() = default;

  /// Plays until the learner can update. If it can be saved partway, it pauses once each environment has
  /// taken `most_steps`.
  virtual Collected collect(int64_t most_steps) = 0;
  /// Plays until it has data for every loss, and returns those. The learner can then update.
  virtual std::vector<Loss> collect_losses();
  virtual std::vector<Metric> take_metrics() { return learner_.take_metrics(); }

  /// What is needed to continue exactly, beside the learner's state.
  virtual Tensors save() const { return {}; }
  /// Returns false if the episodes in progress could not be continued, and new ones were started.
  virtual bool restore(const Tensors& /*saved*/) { return true; }

  /// A batch of its environments, until its next call.
  virtual Envs& envs() = 0;
  /// A meta-learner's policy for one task. Any other algorithm throws `InputError`.
  virtual Adaptation adapt(const Task& task, const AdaptOptions& how) const;
  /// Float64 results that are no rows of metrics, and that leave no trace in training. A report shows the
  /// "test_tasks", as rows, an "adaptation." curve and a teacher's "target.".
  virtual Tensors summary() const { return {}; }

  Learner& learner() const { return learner_; }
  const Traits& traits() const { return traits_; }
  Traits& traits() { return traits_; }
  /// All that it has found amiss, apart from the learner.
  const std::vector<std::string>& warnings() const { return warnings_; }

 protected:
  /// Each warning counts once.
  void warn(const std::string& warning);

 private:
  Learner& learner_;
  Traits traits_;
  std::vector<std::string> warnings_;
};

/// An agent in one batch of environments. Both must outlive this.
class Play : public Algorithm {
 public:
  Play(Agent& agent, Envs& envs) : Play(agent, envs, agent) {}

  Collected collect(int64_t most_steps) override;
  Tensors save() const override;
  bool restore(const Tensors& saved) override;
  Envs& envs() override { return envs_; }

 protected:
  /// `actor` stands between the two.
  Play(Agent& agent, Envs& envs, Actor& actor);

 private:
  Agent& agent_;
  Envs& envs_;
  Collector collector_;
};

}  // namespace pullback
