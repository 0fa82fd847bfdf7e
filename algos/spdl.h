#pragma once

#include <deque>

#include <pullback/algos/spdl/options.h>

namespace pullback {

/// One entry of a teacher's history. It describes the distribution as the update left it.
struct SpdlUpdate {
  enum class Result : std::uint8_t {
    moved,
    flat,         ///< The gradient was 0.
    rejected,     ///< No step passed the line search.
    no_episodes,  ///< There was nothing to learn from. This and the next leave no entry.
    not_due
  };

  Result result = Result::moved;
  int64_t number = 0, steps = 0;
  std::vector<double> mean{}, covariance{};
  double target_kl = 0, teacher_kl = 0, alpha = 0, effective_task_share = 0;

  void pack(detail::Packer& packer);
};

/// SPDL's teacher, with the behaviour of TeachMyAgent's class of this name. It works in float64 on the CPU.
class SelfPacedTeacher final : public Teacher {
 public:
  static constexpr size_t kLongestHistory = 256;

  explicit SelfPacedTeacher(TaskBounds bounds, const SpdlOptions& options = {});

  /// A draw, clipped to the bounds and rounded to float32.
  std::vector<double> sample_task(int64_t environment) override;
  /// A draw for a plot or a test, which leaves no trace in training.
  std::vector<double> non_exploratory_task();
  void record_initial_state(const std::vector<double>& state, int64_t environment) override;
  void record_reward(double reward, int64_t environment) override;
  /// Any task but the environment's latest sample counts as a draw from the present distribution.
  void episodic_update(const std::vector<double>& task, int64_t environment) override;

  /// Updates if the count of steps has reached a multiple of the frequency since the last call. If anything
  /// is not finite, it throws `NonFiniteError` and the distribution stays as it was.
  SpdlUpdate::Result update_if_due();
  void review() override { update_if_due(); }
  /// TeachMyAgent's call for each step, which updates on the very step that is due.
  SpdlUpdate::Result step_update(double reward, int64_t environment) {
    record_reward(reward, environment);
    return update_if_due();
  }
  /// What an update would learn from now.
  SpdlBatch batch() const;

  const TaskBounds& bounds() const { return bounds_; }
  const FullGaussian& distribution() const { return distribution_; }
  const FullGaussian& target() const { return target_; }
  double target_kl() const { return kl_divergence(distribution_, target_).item(); }
  /// Replaces the distribution alone.
  void set_weights(const Tensor& weights);
  /// The latest updates, oldest first.
  const std::vector<SpdlUpdate>& history() const { return state_.history; }

  /// The objective, and "curvature", whose gradient is the trust region's Hessian times a fixed vector.
  std::vector<Loss> losses() const override;
  bool ready() const override { return state_.returns.count > 0 && state_.buffer.size() >= 2; }
  std::vector<Metric> take_metrics() override;
  /// Says if the latest update was rejected or had nothing to follow, unless it is on the target already.
  std::vector<std::string> warnings() const override;
  std::optional<TaskTarget> task_target() const override;
  Settings settings() const override;
  Tensors save() const override;
  void restore(const Tensors& saved) override;

 private:
  struct Visit {
    std::vector<double> state{}, point{};  ///< The point is the task as it was drawn.
    double log_prob = 0;

    void pack(detail::Packer& packer);
  };
  /// An episode in progress.
  struct Episode {
    std::vector<double> task{};
    Visit visit{};
    double earned = 0, discount = 1;

    void pack(detail::Packer& packer);
  };
  struct Tally {
    double total = 0, count = 0;

    void add(double value) {
      total += value;
      ++count;
    }
    double mean() const { return count > 0 ? total / count : std::nan(""); }
    void pack(detail::Packer& packer);
  };
  /// Since the metrics were last taken
  struct Unreported {
    Tally clipped{}, alpha{}, teacher_kl{}, effective{}, rejected{};

    void pack(detail::Packer& packer);
  };
  struct State {
    int64_t steps = 0, draws = 0, spare_draws = 0, updates = 0;
    bool is_due = false;
    Tally returns{};
    Unreported unreported{};
    std::vector<Episode> episodes{};
    std::deque<Visit> buffer{};
    std::vector<SpdlUpdate> history{};

    void pack(detail::Packer& packer);
  };

  Episode& episode_in(int64_t environment);
  std::vector<double> as_task(const std::vector<double>& point) const;
  Tensor rows_of(std::vector<double> Visit::*field) const;
  Tensor estimate_values() const;
  SpdlUpdate::Result update();

  TaskBounds bounds_;
  SpdlOptions options_;
  FullGaussian distribution_, target_;
  detail::SpdlOptimizer optimizer_;
  State state_;
};

}  // namespace pullback
