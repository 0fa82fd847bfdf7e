#pragma once

#include <pullback/algos/loss.h>
#include <pullback/algos/options.h>
#include <pullback/algos/policy.h>
#include <pullback/engine/thread_pool.h>

namespace pullback {

/// One column of a row of metrics.
struct Metric {
  std::string name;
  double value;  ///< NaN if there was nothing to measure
};

/// What every agent and every algorithm has: weights that learn, and a policy that follows from them.
class Learner {
 public:
  /// Its files record its `settings`, and refuse to go on under other values.
  explicit Learner(Settings settings = {}) : settings_(std::move(settings)) {}
  Learner(const Learner&) = delete;
  Learner& operator=(const Learner&) = delete;
  virtual ~Learner() = default;

  /// Learns from the experience that it has gathered.
  virtual void update() = 0;

  /// Offers threads to its compiled functions, whose results stay the same. The pool must outlive its use
  /// here, and null ends that. `train` opens a `UseThreads` for it, as do the built-in learners' own members.
  void use_threads(ThreadPool* pool) { threads_ = pool; }
  ThreadPool* threads() const { return threads_; }

  /// Tells its schedules how far training has come, from 0 to 1.
  virtual void set_progress(double /*progress*/) {}
  /// How many minibatches it has learned from.
  virtual int64_t updates() const = 0;
  /// Means over the updates since the last call, always with the same names.
  virtual std::vector<Metric> take_metrics() = 0;

  /// The gradients of its latest minibatch, before clipping, by parameter name.
  virtual Tensors gradients() const { return {}; }
  /// Its losses on data that its next update could use, so call this only when it can update. It changes
  /// nothing.
  virtual std::vector<Loss> losses() { return {}; }
  /// What its own checks have found amiss so far. `train` asks now and then, and passes each on once.
  virtual std::vector<std::string> warnings() const { return {}; }

  /// How many steps it plays before it learns anything. `train` refuses a run that is shorter.
  virtual int64_t warmup() const { return 0; }
  const Settings& settings() const { return settings_; }

  /// What has been learned: the weights, and the statistics that they depend on.
  virtual Variables learned() const = 0;
  /// That, and everything else needed to continue exactly. A checkpoint must have the same names, except
  /// under "metrics.", where a missing one starts from 0 and an unknown one is passed over.
  virtual Variables state() const = 0;
  /// A snapshot of its deterministic behaviour, on the CPU.
  virtual Policy policy() const = 0;

 private:
  Settings settings_;
  ThreadPool* threads_ = nullptr;
};

}  // namespace pullback
