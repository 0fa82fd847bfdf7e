#pragma once

#include <pullback/algos/maml/objective.h>
#include <pullback/algos/parts/action_head.h>
#include <pullback/algos/rollout.h>
#include <pullback/engine/compile.h>
#include <pullback/engine/generator.h>

namespace pullback {

/// What was played, and how well.
struct Played {
  Trajectories batch;
  Tensor mean_return, discounted_return, steps;

  auto members() { return std::tie(batch, mean_return, discounted_return, steps); }
};

/// Plays one whole episode in each of its environments. Every batch has the shape of the time limit, so one
/// set of plans serves episodes of any lengths.
class EpisodePlayer {
 public:
  /// `weights` are an example, for their shapes.
  EpisodePlayer(Envs envs, Mlp network, detail::ActionHead head, const Tensors& weights, MamlOptions options);
  EpisodePlayer(const EpisodePlayer&) = delete;
  EpisodePlayer& operator=(const EpisodePlayer&) = delete;

  int64_t episodes() const { return episodes_; }
  bool can_draw() const { return envs_.can_draw(); }

  /// The result depends on the arguments alone. `usual_return` is the baseline of `excess_return`.
  Played play(const Tensors& weights, const Task& task, uint64_t seed, const Tensor& usual_return);

 private:
  std::unique_ptr<Distribution> blank(const Shape& batch) const {
    return head_.blank(weights_, batch, envs_.device());
  }
  void begin(const Tensors& weights);
  Tensor explore(const Tensor& observations);
  void record(const Outcome& outcome);
  void step() { record_(envs_.step(explore_(envs_.observations()))); }
  /// Whether each episode was truncated before the time limit.
  Tensor cut_short() const;
  Tensor at_last_step(const Tensor& rows) const;
  Tensor forgone_returns(const Tensor& observations, const Tensor& rewards, const Tensor& real) const;
  Played appraise(const Tensor& usual_return, bool bootstraps) const;

  Envs envs_;
  int64_t steps_, episodes_;
  Mlp network_;
  detail::ActionHead head_;
  MamlOptions options_;
  Variables weights_;
  Generator exploration_;
  Variable noise_;
  Variable is_running_, lengths_;  ///< Of each environment's first episode
  Rollout rollout_;

  Compiled<void(Tensors)> begin_{std::bind_front(&EpisodePlayer::begin, this), {.name = "maml.begin"}};
  Compiled<Tensor(Tensor)> explore_{std::bind_front(&EpisodePlayer::explore, this), {.name = "maml.explore"}};
  Compiled<void(Outcome)> record_{std::bind_front(&EpisodePlayer::record, this), {.name = "maml.record"}};
  Compiled<void()> resident_step_{std::bind_front(&EpisodePlayer::step, this),
                                  {.name = "maml.resident_step"}};
  Compiled<Played(Tensor, bool)> appraise_{std::bind_front(&EpisodePlayer::appraise, this),
                                           {.name = "maml.appraise"}};
};

}  // namespace pullback
