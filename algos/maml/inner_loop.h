#pragma once

#include <pullback/algos/maml/sampler.h>
#include <pullback/algos/maml/tasks.h>

namespace pullback {

namespace detail {

/// One thread's environments and plans, for all of MAML's work on one task. A plan's memory holds one task's
/// graph at a time.
class InnerLoop {
 public:
  static constexpr int64_t kLongestChain = 200;
  using Batches = std::vector<Trajectories>;

  /// What came of adapting to one task.
  struct Experience {
    MetaPolicy policy;
    Batches batches{};
    std::vector<double> returns{}, steps{};  ///< Of each batch
    double discounted_return = 0;            ///< Of the last
    double gradient_norms = 0;
    Tensors moments{};  ///< Of the first
  };

  /// The objective and the options must outlive it.
  InnerLoop(std::unique_ptr<EpisodeSampler> sampler, const MamlObjective& objective,
            const MamlOptions& options)
      : sampler_(std::move(sampler)), objective_(objective), options_(options) {}
  InnerLoop(const InnerLoop&) = delete;
  InnerLoop& operator=(const InnerLoop&) = delete;

  Envs& envs() { return sampler_->envs(); }

  Experience adapt(const MetaPolicy& start, const Task& task, int64_t steps, uint64_t seed,
                   bool plays_last = true);

  /// The terms of the meta-loss, and its flat "gradient".
  Tensors meta_gradient(const Tensors& weights, const Task& task, const Batches& batches);
  Tensors meta_loss(const Tensors& weights, const Batches& batches) { return meta_loss_(weights, batches); }
  /// The Hessian of the adapted policy's KL divergence, times a flat direction.
  Tensor curvature(const Tensors& weights, const Batches& batches, const Tensor& direction) {
    return curvature_(weights, batches, direction);
  }

 private:
  /// The second is the length of the step, as a multiple of the weights' norm.
  using MeasuredStep = std::pair<MamlObjective::InnerStep, Tensor>;

  void take_inner_step(Experience& experience, int64_t step);
  void play(Experience& experience, const Task& task, uint64_t seed);
  MeasuredStep measured_step(const Tensors& weights, const Trajectories& batch, const Tensor& lr) const;
  Tensors differentiate(const Tensors& weights, const Batches& batches) const;
  Tensor curve(const Tensors& weights, const Batches& batches, const Tensor& direction) const;

  std::unique_ptr<EpisodeSampler> sampler_;
  const MamlObjective& objective_;
  const MamlOptions& options_;

  Compiled<MeasuredStep(Tensors, Trajectories, Tensor)> inner_step_{
      std::bind_front(&InnerLoop::measured_step, this), {.name = "maml.inner_step"}};
  Compiled<Tensors(Tensors, Batches)> meta_gradient_{std::bind_front(&InnerLoop::differentiate, this),
                                                     {.name = "maml.meta_gradient"}};
  Compiled<Tensors(Tensors, Batches)> meta_loss_{std::bind_front(&MamlObjective::meta_loss, &objective_),
                                                 {.name = "maml.meta_loss"}};
  Compiled<Tensor(Tensors, Batches, Tensor)> curvature_{std::bind_front(&InnerLoop::curve, this),
                                                        {.name = "maml.curvature"}};
};

}  // namespace detail

using detail::InnerLoop;

}  // namespace pullback
