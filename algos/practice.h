#pragma once

#include <pullback/algos/agent.h>
#include <pullback/algos/showcase.h>
#include <pullback/engine/compile.h>

namespace pullback {

/// Part of an iteration's experience.
struct Stretch {
  int64_t steps;  ///< Of all environments together
  bool is_last;   ///< Whether the learner can now update
};

/// A learner in its environments. `train` calls `collect` and the learner's `update` in turn.
class Practice {
 public:
  Practice() = default;
  Practice(const Practice&) = delete;
  Practice& operator=(const Practice&) = delete;
  virtual ~Practice() = default;

  /// The same one on every call.
  virtual Learner& learner() = 0;
  /// Plays until the learner can update, and returns the number of environment steps.
  virtual int64_t collect() = 0;
  /// The same in stretches, between which it can be saved: each environment takes up to `most_steps`. A
  /// practice that cannot pause plays the whole iteration.
  virtual Stretch collect_some(int64_t /*most_steps*/, bool /*begins_iteration*/) {
    return {collect(), true};
  }
  /// Plays until it has data for every loss, and returns those. The learner can then update.
  virtual std::vector<Loss> collect_losses() {
    collect();
    return learner().losses();
  }
  /// The results are the same with any threads. The pool must outlive its use here, and null ends that.
  virtual void use_threads(ThreadPool* pool) = 0;
  /// Those that share its work. Only rank 0 is asked for its showcase and its learner's losses.
  virtual Ranks ranks() const { return {}; }

  /// The episodes that have finished since the last call.
  virtual Episodes take_episodes() = 0;
  virtual std::vector<Metric> take_metrics() { return learner().take_metrics(); }
  /// The metric that scores the present policy, if the returns of training are no guide to which is best.
  virtual std::optional<std::string> score_metric() const { return {}; }
  /// What is amiss now, apart from the learner. `train` asks after each update, so it must be cheap, and
  /// passes each on once.
  virtual std::vector<std::string> current_warnings() const { return {}; }
  /// It may play episodes of its own, but leaves no trace in training.
  virtual detail::Showcase showcase() const { return {}; }

  /// What it was built with, beside the learner's settings. Resuming refuses other values.
  virtual Settings practice_settings() const { return {}; }
  /// What is needed to continue exactly, beside the learner's state.
  virtual Tensors save() const = 0;
  /// Returns false if the episodes in progress could not be continued, and new ones were started.
  virtual bool restore(const Tensors& saved) = 0;
};

/// An agent in one batch of environments. Both must outlive this.
class Play : public Practice {
 public:
  Play(Agent& agent, Envs& envs);

  Agent& learner() override { return agent_; }
  int64_t collect() override { return collect_some(INT64_MAX, /*begins_iteration=*/true).steps; }
  Stretch collect_some(int64_t most_steps, bool begins_iteration) override;
  void use_threads(ThreadPool* pool) override;
  Ranks ranks() const override { return envs_.spec().ranks; }
  Episodes take_episodes() override { return envs_.take_episodes(); }
  std::vector<std::string> current_warnings() const override;
  detail::Showcase showcase() const override;
  Settings practice_settings() const override;
  Tensors save() const override { return envs_.save(); }
  bool restore(const Tensors& saved) override;

 protected:
  Envs& envs() { return envs_; }

 private:
  void step() { agent_.observe(envs_.step(agent_.act(envs_.observations()))); }

  Agent& agent_;
  Envs& envs_;
  Compiled<void()> compiled_step_;
  bool has_lost_state_ = false;
};

}  // namespace pullback
