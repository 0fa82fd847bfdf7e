#pragma once

#include <pullback/algos/algorithm.h>
#include <pullback/algos/teacher.h>

namespace pullback {

/// Scores the student on the tasks that matter, for the metric "target_return".
struct TargetTest {
  std::function<double(const Policy&)> mean_return{};
  int64_t every = 1;  ///< Steps between tests
};

/// A student whose teacher chooses the task of every episode. All three must outlive this. A teacher with no
/// value estimator of its own borrows the student's critic, until this ends or it gets another student.
class Curriculum final : Actor, public Play {
 public:
  Curriculum(Agent& student, Envs& envs, Teacher& teacher, TargetTest test = {});
  ~Curriculum() override;

  /// The teacher reviews first, and so sees the critic as the student's latest update left it.
  Collected collect(int64_t most_steps) override;
  /// The student's and the teacher's. The student goes on learning until the teacher has seen episodes end.
  std::vector<Loss> collect_losses() override;
  std::vector<Metric> take_metrics() override;
  /// The teacher's target, and the task in the middle of it.
  Tensors summary() const override;
  Tensors save() const override;
  bool restore(const Tensors& saved) override;

  /// Lets `use` play in the environments, which then return to their episodes as they would on resuming.
  void lend_envs(const std::function<void(Envs&)>& use);

 private:
  struct State {
    int64_t steps = 0, tested_steps = 0;
    std::vector<std::vector<double>> tasks{};

    void pack(detail::Packer& packer);
  };

  Tensor act(const Tensor& observations) override { return student_.act(observations); }
  void observe(const Outcome& outcome) override;
  bool ready() const override { return student_.ready(); }
  void start_episodes(const std::vector<int64_t>& environments);
  void start_all_episodes();

  Agent& student_;
  Space task_space_;
  Teacher& teacher_;
  TargetTest test_;
  State state_;
  bool is_mid_iteration_ = false;
};

}  // namespace pullback
