#pragma once

#include <pullback/envs/tensor_env.h>

namespace pullback {

/// Push a cart so that its pole swings up, and balance it in the middle of the track. The state is the cart's
/// position and speed, and the pole's angle from upright and its rate.
class CartPoleSwingUp : public TensorEnv {
 public:
  Spec spec() const override { return {.observation = Box(5), .action = Box(1, -1, 1), .max_steps = 250}; }
  Tensor reset(Generator& generator, int64_t count) const override;
  Tensor observe(const Tensor& state) const override;
  TensorStep step(const Tensor& state, const Tensor& actions, Generator& generator) const override;
  void draw(Frame& frame, In state) const override;
};

}  // namespace pullback
