#pragma once

#include <pullback/algos/action_head.h>
#include <pullback/algos/algorithm.h>
#include <pullback/algos/encoder.h>
#include <pullback/algos/maml/objective.h>
#include <pullback/algos/maml/tasks.h>
#include <pullback/algos/means.h>
#include <pullback/nn/optimizers.h>

namespace pullback {

struct MetaPolicy;
namespace detail {
class InnerLoop;
}

/// Each has an entry before adapting, and one after each step.
struct AdaptationCurve {
  std::vector<double> returns, return_stds;  ///< The mean and the standard deviation over tasks
  std::vector<double> lengths;               ///< Of an episode, on average
};

/// Model-agnostic meta-learning (Finn et al., 2017): learns weights from which a few policy-gradient steps
/// solve any task of a family. It makes its own environments, so it is trained by `train(maml, options)`.
class Maml final : public Learner, public Algorithm {
 public:
  explicit Maml(EnvironmentType environment, const MamlOptions& options = {});
  ~Maml() override;

  /// Takes inner steps on a task, from the learned weights, which stay as they are.
  Adaptation adapt(const Task& task, const AdaptOptions& how) const override;
  Adaptation adapt(const Task& task) const { return adapt(task, {}); }
  /// How `adapt` fares on tasks that training never sees.
  AdaptationCurve adaptation_curve(int64_t tasks, int64_t steps, uint64_t seed = 0) const;
  /// Adapts to a few held-out tasks, at about a hundredth of the cost of the training so far.
  Tensors summary() const override;

  /// Adapts to each task of an iteration, and finds the meta-gradient. Every iteration starts new episodes.
  Collected collect(int64_t /*most_steps*/) override { return collect_tasks(options_.tasks); }
  /// Plays one task, and not a whole iteration's.
  std::vector<Loss> collect_losses() override;
  /// Takes the outer step.
  void update() override;
  Envs& envs() override;

  void set_progress(double progress) override { optimizer_.set_progress(progress); }
  int64_t updates() const override;
  std::vector<Metric> take_metrics() override { return means_.take(); }
  Tensors gradients() const override;
  /// On one task, and on about the first 1,000 rows of each of its batches.
  std::vector<Loss> losses() override;
  Variables learned() const override;
  Variables state() const override;
  /// The policy before adaptation.
  Policy policy() const override;

  /// The function that training differentiates.
  const MamlObjective& objective() const { return objective_; }
  /// The batches that `meta_loss` takes, freshly played on a task for training.
  std::vector<Trajectories> sample_batches(uint64_t seed) const;

 private:
  /// One task's episodes, for an outer step that needs them again.
  struct Kept {
    Task task;
    std::vector<Trajectories> batches;
  };

  /// An inner loop for each task that is played at once, whether it trains, adapts or reports.
  struct Lanes {
    int64_t episodes = 0, wanted = 0;
    std::vector<EnvironmentType> environments{};
    std::vector<std::unique_ptr<detail::InnerLoop>> loops{};
  };

  Tensors initial_weights() const;
  MetaPolicy meta_policy() const;
  Policy policy_with(const Tensors& weights) const;
  /// The mean of a function of tasks 0 ... count - 1, each in an inner loop that plays so many episodes at
  /// once.
  Tensors mean_over_tasks(int64_t count, int64_t episodes, const Ranks& ranks,
                          const std::function<Tensors(detail::InnerLoop&, int64_t task)>& f) const;
  /// The same over this iteration's tasks, for a function of their batches.
  Tensors revisit(const std::function<Tensors(detail::InnerLoop&, const Kept&)>& f);
  Collected collect_tasks(int64_t count);
  void promp_step();
  void trpo_step();
  void note_update(const Tensors& terms);

  EnvironmentType environment_;
  Spec spec_;
  MamlOptions options_;
  detail::TaskSplit tasks_;
  Encoder encoder_;
  ActionHead head_;
  Network network_;
  MamlObjective objective_;
  Variables weights_;
  Adam optimizer_;
  Variable iterations_, updates_;
  Variable baseline_return_;  ///< The latest iteration's, which is E-MAML's baseline
  Means means_;

  mutable Lanes lanes_;
  Tensors first_pass_;      ///< The mean terms and gradient from `collect`
  std::vector<Kept> kept_;  ///< Blank for other ranks' tasks
  Tensor latest_gradient_;
  Compiled<void(Tensor)> descend_;  ///< Every other thread and rank waits for this.
};

}  // namespace pullback
