#pragma once

#include <pullback/algos/action_head.h>
#include <pullback/algos/collect.h>
#include <pullback/algos/encoder.h>
#include <pullback/algos/maml/objective.h>
#include <pullback/algos/rollout.h>

namespace pullback {

/// What every task's inner loop starts from.
struct MetaPolicy {
  Tensors weights, encoder_state;
  Tensor usual_return;  ///< The baseline of `excess_return`
};

/// What was played, and how well.
struct Played {
  Trajectories batch;
  Tensor mean_return, discounted_return, steps;
  Tensors moments{};  ///< If the encoder normalises: its inputs' "mean" and mean "square"

  auto members() { return std::tie(batch, mean_return, discounted_return, steps, moments); }
};

/// Plays one whole episode in each of its environments. Every batch has the shape of the time limit, so one
/// set of plans serves episodes of any lengths.
class EpisodeSampler final : public Actor {
 public:
  /// `weights` are an example, for their shapes.
  EpisodeSampler(Envs envs, Network network, ActionHead head, const Tensors& weights, MamlOptions options);

  Envs& envs() { return envs_; }
  /// The result depends on the arguments alone.
  Played play(const MetaPolicy& policy, const Task& task, uint64_t seed);

  Tensor act(const Tensor& observations) override { return act_(observations); }
  void observe(const Outcome& outcome) override { observe_(outcome); }
  bool ready() const override;
  int64_t steps_until_ready() const override;

 private:
  Tensor draw_noise() { return head_.blank(weights_, rollout_.rows(), envs_.device())->noise(exploration_); }
  void begin(const Tensors& weights, const Tensors& encoder_state);
  Tensor explore(const Tensor& observations);
  void record(const Outcome& outcome);
  /// Whether each episode was truncated before the time limit.
  Tensor cut_short() const;
  Tensor last_rows() const;
  /// A network's inputs, and then 1 for each action that a mask forbids. A blank row so allows them all.
  Tensor seen(const Tensor& observations) const;
  Tensor forgone_returns(const Tensor& observations, const Tensor& rewards, const Tensor& real) const;
  Tensors moments_of(const Tensor& real) const;
  Played estimate_advantages(const Tensor& usual_return, bool bootstraps) const;

  Envs envs_;
  int64_t steps_, episodes_;
  Encoder encoder_;
  Network network_;
  ActionHead head_;
  MamlOptions options_;
  Variables weights_;
  Rollout rollout_;
  Generator exploration_;
  Variable noise_;
  Variable is_running_, lengths_;  ///< Of each environment's first episode
  Collector collector_{envs_, *this};
  Compiled<void(Tensors, Tensors)> begin_{std::bind_front(&EpisodeSampler::begin, this),
                                          {.name = "maml.begin"}};
  Compiled<Tensor(Tensor)> act_{std::bind_front(&EpisodeSampler::explore, this), {.name = "maml.act"}};
  Compiled<void(Outcome)> observe_{std::bind_front(&EpisodeSampler::record, this), {.name = "maml.observe"}};
  Compiled<Played(Tensor, bool)> advantages_{std::bind_front(&EpisodeSampler::estimate_advantages, this),
                                             {.name = "maml.advantages"}};
};

}  // namespace pullback
