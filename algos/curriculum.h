#pragma once

#include <pullback/algos/practice.h>
#include <pullback/algos/teacher.h>

namespace pullback {

/// Scores the student on the tasks that matter, for the metric "target_return".
struct TargetTest {
  std::function<double(const Policy&)> mean_return{};
  int64_t every = 1;  ///< Steps between tests
};

/// A student whose teacher chooses the task of every episode. All three must outlive this. A teacher with no
/// value estimator of its own borrows the student's critic, until this ends or it gets another student.
class Curriculum : public Play {
 public:
  Curriculum(Agent& student, Envs& envs, Teacher& teacher, TargetTest test = {});
  ~Curriculum() override;

  /// The teacher reviews first, and so sees the critic as the student's latest update left it.
  Stretch collect_some(int64_t most_steps, bool begins_iteration) override;
  /// The student's and the teacher's. The student goes on learning until the teacher has seen episodes end.
  std::vector<Loss> collect_losses() override;
  std::vector<Metric> take_metrics() override;
  /// Easy tasks earn the most, so only the test on the target can say which policy is best.
  std::optional<std::string> score_metric() const override;
  std::vector<std::string> current_warnings() const override;
  /// The student plays the task in the middle of the teacher's target.
  detail::Showcase showcase() const override;
  Settings practice_settings() const override;
  Tensors save() const override;
  bool restore(const Tensors& saved) override;

 protected:
  /// Lets `use` play in the environments, which then return to their episodes as they would on resuming.
  void lend_envs(const std::function<void(Envs&)>& use);

 private:
  struct State {
    int64_t steps = 0, tested_steps = 0;
    std::vector<std::vector<double>> tasks{};

    void pack(detail::Packer& packer);
  };

  void report(const Outcome& outcome);
  void start_episodes(const std::vector<int64_t>& environments);
  void start_all_episodes();

  Teacher& teacher_;
  TargetTest test_;
  State state_;
};

}  // namespace pullback
