#pragma once

#include <pullback/algos/advantages.h>
#include <pullback/algos/algorithm.h>
#include <pullback/algos/encoder.h>
#include <pullback/algos/means.h>
#include <pullback/nn/optimizers.h>

#include "pullback/engine/ops.h"

namespace pullback {

struct Simulation;
class TensorBatch;
class TensorSimulator;

/// docs/options.md explains each of these.
struct ShacOptions {
  std::vector<int64_t> hidden{64, 64}, critic_hidden{};
  Activation activation = Activation::relu;
  bool layer_norm = true;
  Precision precision = Precision::float32;
  NetworkFactory network{};  ///< Your own, in the place of those MLPs

  int64_t envs = 32, horizon = 16, epochs = 1, minibatches = 4;
  Schedule actor_lr = linear(4e-3, 0), critic_lr = linear(3e-3, 0);
  double max_norm = 1, gamma = 0.98, lambda = 0.9;
  double initial_std = 0.5;
  Schedule entropy_weight = linear(0.005, 0);
  bool normalize_observations = true;

  uint64_t seed = 0;
  Device device{};
  Ranks ranks{};  ///< Each does all the work.

  std::vector<Option> declare();
};

/// Short-horizon actor-critic (Xu et al., 2022). The actor climbs the gradient of its rewards through a few
/// steps of a `TensorEnv`, and of a critic's value beyond them. With a horizon of 0 it has no critic, and
/// backpropagates through whole episodes.
class Shac final : public Learner, public Algorithm {
 public:
  explicit Shac(const EnvironmentType& environment, const ShacOptions& options = {});

  /// Plays one window, and takes the actor's gradient.
  Collected collect(int64_t most_steps) override;
  void update() override;
  Envs& envs() override { return envs_; }
  Tensors save() const override { return envs_.save(); }
  bool restore(const Tensors& saved) override { return envs_.restore(saved); }

  void set_progress(double progress) override;
  int64_t updates() const override { return actor_optimizer_.steps(); }
  std::vector<Metric> take_metrics() override { return means_.take(); }
  Tensors gradients() const override;
  std::vector<Loss> losses() override;
  std::vector<std::string> warnings() const override;
  Variables learned() const override;
  Variables state() const override;
  Policy policy() const override;

 private:
  struct Window;
  /// What a window leaves for the update. All but the gradients have a row for each step of each environment.
  struct Experience {
    Tensors gradients;
    Tensor observations, returns;

    auto members() { return std::tie(gradients, observations, returns); }
  };

  bool has_critic() const { return options_.horizon > 0; }
  Tensors initial_weights() const;

  /// These are pure functions of the weights, which include the encoder's "shift" and "scale".
  Tensor features(const Tensors& weights, const Tensor& observations) const;
  Tensor value(const Tensors& weights, const Tensor& observations) const;
  Window unroll(const Tensors& weights, const TensorSimulator& simulator, const Simulation& start,
                const Tensor& noise, const Generator& generator) const;
  Tensor actor_loss(const Tensors& weights, const Window& window) const;
  Tensor critic_loss(const Tensors& weights, const Tensor& observations, const Tensor& returns) const;
  /// The weights, and the scales of observations and rewards.
  Tensors with_statistics(Tensors weights) const;

  Experience play();
  void train_critic(const Experience& experience);
  void train_actor(const Experience& experience);
  void follow_through_time(const Tensors& weights, const TensorSimulator& simulator, Simulation start,
                           const Tensor& noise, Loss& loss) const;

  ShacOptions options_;
  Envs envs_;
  TensorBatch& batch_;
  int64_t steps_;  ///< Of a window
  Encoder encoder_;
  Network actor_, critic_;
  Variables weights_;
  Adam actor_optimizer_;
  std::optional<Adam> critic_optimizer_;
  ScheduledValue entropy_weight_;
  RewardScaler reward_scaler_;
  Generator exploration_, shuffling_;
  Means means_;
  /// In a row, whose first actions had no gradient
  Variable flat_windows_{zeros({}, DType::int32, options_.device), "flat_windows"};
  std::optional<Experience> experience_;

  Compiled<Experience()> play_{std::bind_front(&Shac::play, this), {.name = "shac.play"}};
  Compiled<void(Experience)> train_critic_{std::bind_front(&Shac::train_critic, this),
                                           {.name = "shac.train_critic"}};
  Compiled<void(Experience)> train_actor_{std::bind_front(&Shac::train_actor, this),
                                          {.name = "shac.train_actor"}};
};

}  // namespace pullback
