#pragma once

#include <pullback/envs/tensor_env.h>

namespace pullback {

/// Recover from a throw, and hover at the origin. Each action sets a rotor's thrust, from none to twice its
/// share of a 1 kg craft's weight, which follows with a lag. The task is the mass, and is 1 kg until one is
/// set.
///
/// The state is the position, the velocity, the attitude as a quaternion, the body's rates of turn, the four
/// throttles and the mass. The agent sees neither of the last two, and sees the attitude as a matrix.
class Quadrotor : public TensorEnv {
 public:
  Spec spec() const override {
    return {.observation = Box(18), .action = Box(4, -1, 1), .max_steps = 200, .task = Box(1, 0.6F, 1.4F)};
  }
  Tensor reset(Generator& generator, int64_t count) const override;
  Tensor observe(const Tensor& state) const override;
  TensorStep step(const Tensor& state, const Tensor& actions, Generator& generator) const override;
  Tensor set_task(const Tensor& state, const Tensor& tasks) const override;
  void draw(Frame& frame, In state) const override;
};

}  // namespace pullback
