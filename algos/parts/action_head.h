#pragma once

#include <pullback/engine/named.h>
#include <pullback/envs/environment.h>
#include <pullback/nn/distributions.h>

namespace pullback::detail {

/// The stochastic end of a policy, chosen by the action space: categorical for a choice, and for a box a
/// Gaussian on actions scaled to [-1, 1], with a learned deviation that does not depend on the state.
class ActionHead {
 public:
  /// Its weight, if it has one, is "<name>.log_std".
  ActionHead(const std::string& name, Space space, double min_std = 0)
      : log_std_name_(name + ".log_std"), space_(std::move(space)), min_std_(min_std) {}

  /// How many outputs the network must have.
  int64_t outputs() const { return space_.is_discrete() ? space_.choices : space_.size(); }
  Tensors init(double initial_std, Device device) const;

  /// Raises any learned deviation that is below `least`. Unlike one held at `min_std`, it keeps its gradient.
  void widen_to(const Tensor& least, const Variables& weights) const;

  std::unique_ptr<Distribution> distribution(const Tensors& weights, const Tensor& outputs) const;
  /// The distribution for outputs of zero, which gives the shapes of noise and actions.
  std::unique_ptr<Distribution> blank(const Tensors& weights, const Shape& batch, Device device) const;
  /// Turns the distribution's samples into what the environment takes.
  Tensor to_environment(const Tensor& samples) const;

 private:
  std::string log_std_name_;
  Space space_;
  double min_std_;
};

}  // namespace pullback::detail
