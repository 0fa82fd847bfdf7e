#pragma once

#include <pullback/algos/maml/objective.h>
#include <pullback/algos/maml/tasks.h>
#include <pullback/algos/means.h>
#include <pullback/algos/parts/action_head.h>
#include <pullback/algos/practice.h>
#include <pullback/nn/optimizers.h>

namespace pullback {

namespace detail {
class Crew;
class TaskWorker;
struct Team;
}  // namespace detail

/// How `Maml::adapt` goes about it.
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

/// Model-agnostic meta-learning (Finn et al., 2017): learns weights from which a few policy-gradient steps
/// solve any task of a family. It makes its own environments, so it is trained by `train(maml, options)`.
class Maml final : public Learner, public Practice {
 public:
  explicit Maml(EnvironmentType environment, const MamlOptions& options = {});
  ~Maml() override;

  /// Takes inner steps on a task, from the learned weights, which stay as they are.
  Adaptation adapt(const Task& task, const AdaptOptions& how = {}) const;
  /// How `adapt` fares on tasks that training never sees.
  AdaptationCurve adaptation_curve(int64_t tasks, int64_t steps, uint64_t seed = 0) const;

  /// Adapts to each task of an iteration, and finds the meta-gradient.
  int64_t collect() override { return collect_tasks(options_.tasks); }
  /// Plays one task, and not a whole iteration's.
  std::vector<Loss> collect_losses() override {
    collect_tasks(1);
    return losses();
  }
  /// Takes the outer step.
  void update() override;

  Learner& learner() override { return *this; }
  void use_threads(ThreadPool* pool) override { Learner::use_threads(pool); }
  Ranks ranks() const override { return options_.ranks; }
  void set_progress(double progress) override { optimizer_.set_progress(progress); }
  int64_t updates() const override;
  Episodes take_episodes() override;
  std::vector<Metric> take_metrics() override { return means_.take(); }
  Tensors gradients() const override;
  /// On one task, and on about the first 1,000 rows of each of its batches.
  std::vector<Loss> losses() override;
  /// Adapts to a few held-out tasks, at about a hundredth of the cost of the training so far.
  detail::Showcase showcase() const override;
  Settings settings() const override;
  Variables learned() const override;
  Variables state() const override;
  /// The policy before adaptation.
  Policy policy() const override;
  /// Every iteration starts new episodes, so there is nothing to save but the state.
  Tensors save() const override { return {}; }
  bool restore(const Tensors&) override { return true; }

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

  Tensors initial_weights() const;
  detail::Team team() const;
  int64_t collect_tasks(int64_t count);
  Policy policy_with(const Tensors& weights) const;
  std::unique_ptr<detail::TaskWorker> make_worker(int64_t episodes) const;
  /// The mean over this iteration's tasks of a function of their batches.
  Tensors revisit(const std::function<Tensors(detail::TaskWorker&, const Kept&)>& f);
  void promp_step();
  void trpo_step();
  void note_update(const Tensors& terms);

  EnvironmentType environment_;
  Spec spec_;
  MamlOptions options_;
  detail::TaskSplit tasks_;
  detail::ActionHead head_;
  Mlp network_;
  MamlObjective objective_;
  Variables weights_;
  Adam optimizer_;
  Variable iterations_, updates_;
  Variable usual_return_;  ///< The latest iteration's, which is E-MAML's baseline
  Variable finished_;      ///< The episodes after adaptation, as in `Episodes`
  Means means_;

  std::unique_ptr<detail::Crew> crew_;
  Tensors first_pass_;      ///< The mean terms and gradient from `collect`
  std::vector<Kept> kept_;  ///< Blank for other ranks' tasks
  Tensor latest_gradient_;
  Compiled<void(Tensor)> descend_;  ///< Every other thread and rank waits for this.
};

}  // namespace pullback
