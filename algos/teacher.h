#pragma once

#include <functional>

#include <pullback/algos/learner.h>
#include <pullback/engine/rng.h>

namespace pullback {

namespace detail {
class Packer;
}

/// A box of tasks.
class TaskBounds {
 public:
  static constexpr int64_t kMaxSize = 256;

  /// Throws `InputError` unless the bounds are finite, as many, and in order.
  TaskBounds(std::vector<double> low, std::vector<double> high);

  int64_t size() const { return std::ssize(low_); }
  const std::vector<double>& low() const { return low_; }
  const std::vector<double>& high() const { return high_; }

  /// Throws `InputError`, in the name of `what`, unless these are `size()` finite numbers.
  void require_task(const std::vector<double>& task, std::string_view what = "a task") const;
  std::vector<double> clip(std::vector<double> task) const;
  std::vector<double> uniform(Rng& rng) const;
  /// Maps each coordinate linearly from [first, last] onto its bounds, and back. Both saturate.
  std::vector<double> rescale(std::vector<double> point, double first = 0, double last = 1) const;
  std::vector<double> inverse_rescale(std::vector<double> task, double first = 0, double last = 1) const;

 private:
  std::vector<double> low_, high_;
};

/// Where a teacher leads its student. Each has an entry for each element of a task.
struct TaskTarget {
  std::vector<double> low, high, mean, std;
};

/// Gives float64[episodes, state size] the value of each row, as floats of shape [episodes].
using ValueEstimator = std::function<Tensor(const Tensor& initial_states)>;

/// Chooses a student's tasks. For each episode it gets these calls in order, as in TeachMyAgent, with one
/// `record_reward` for each step. Environments that run side by side each have a number.
class Teacher {
 public:
  Teacher() = default;
  Teacher(const Teacher&) = delete;
  Teacher& operator=(const Teacher&) = delete;
  virtual ~Teacher() = default;

  /// The task of that environment's next episode.
  virtual std::vector<double> sample_task(int64_t environment) = 0;
  /// The episode's first observation.
  virtual void record_initial_state(const std::vector<double>& /*state*/, int64_t /*environment*/) {}
  /// One step's raw reward.
  virtual void record_reward(double /*reward*/, int64_t /*environment*/) {}
  /// The episode on this task has ended.
  virtual void episodic_update(const std::vector<double>& /*task*/, int64_t /*environment*/) {}
  /// Called between the student's updates.
  virtual void review() {}

  /// Whether it has seen enough episodes for `losses`.
  virtual bool ready() const { return true; }
  /// What it optimises, on the episodes so far.
  virtual std::vector<Loss> losses() const { return {}; }
  /// Always with the same names.
  virtual std::vector<Metric> take_metrics() { return {}; }
  /// What is amiss now.
  virtual std::vector<std::string> warnings() const { return {}; }
  /// The tasks that it leads towards, if it has any.
  virtual std::optional<TaskTarget> task_target() const { return {}; }
  /// What it was built with. Resuming refuses other values.
  virtual Settings settings() const { return {}; }
  /// Everything needed to continue exactly.
  virtual Tensors save() const = 0;
  virtual void restore(const Tensors& saved) = 0;

  /// The student's critic, for a teacher that needs one.
  ValueEstimator value_estimator;
};

/// A baseline, whose tasks do not depend on the student.
class FixedTeacher final : public Teacher {
 public:
  using Draw = std::function<std::vector<double>(Rng&)>;
  /// Other tasks, for the episodes that begin within so many steps.
  struct EasyStart {
    Draw draw;
    int64_t steps;
  };

  FixedTeacher(Draw draw, uint64_t seed, EasyStart start = {})
      : draw_(std::move(draw)), seed_(seed), start_(std::move(start)) {}

  std::vector<double> sample_task(int64_t environment) override;
  void record_reward(double /*reward*/, int64_t /*environment*/) override { ++steps_; }
  Settings settings() const override { return {{"teacher_seed", text(seed_)}}; }
  Tensors save() const override;
  void restore(const Tensors& saved) override;

 private:
  Draw draw_;
  uint64_t seed_;
  EasyStart start_;
  int64_t draws_ = 0, steps_ = 0;
};

}  // namespace pullback
