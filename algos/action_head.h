#pragma once

#include <memory>

#include <pullback/engine/named.h>
#include <pullback/envs/space.h>
#include <pullback/nn/distributions.h>

namespace pullback {

/// Maps a network's [-1, 1] onto a box of actions. An element that lacks a bound is not scaled.
struct ActionScale {
  explicit ActionScale(const Space& space)
      : low(space.low.begin(), space.low.end()), high(space.high.begin(), space.high.end()) {
    for (int64_t i = 0; i < space.size(); ++i) {
      centre.push_back(space.is_bounded(i) ? (low[i] + high[i]) / 2 : 0);
      radius.push_back(space.is_bounded(i) ? (high[i] - low[i]) / 2 : 1);
    }
  }

  /// In the environment's units, and clipped to its bounds.
  Tensor operator()(const Tensor& unit) const;

  std::vector<float> centre, radius, low, high;
};

/// What lies between a network's outputs and an action, as the space decides: a categorical distribution for
/// each choice, and for a box a Gaussian on the scale of `ActionScale`, whose learned deviation ignores the
/// state.
class ActionHead {
 public:
  /// Its weight, if it has one, is "<name>.log_std".
  ActionHead(const std::string& name, Space space, double min_std = 0);

  /// How many outputs the network must have.
  int64_t outputs() const;
  Tensors init(double initial_std, Device device) const;
  /// Raises any learned deviation that is below `least`. Unlike one held at `min_std`, it keeps its gradient.
  void widen_to(const Tensor& least, const Variables& weights) const;

  /// Forbids the alternatives whose masks are false, if there are masks.
  static Tensor masked(const Tensor& outputs, const Tensor& masks);
  std::unique_ptr<Distribution> distribution(const Tensors& weights, const Tensor& outputs) const;
  /// The distribution for outputs of zero, which gives the shapes of noise and actions.
  std::unique_ptr<Distribution> blank(const Tensors& weights, int64_t rows, Device device) const;

  /// Turns the distribution's samples into what the environment takes.
  Tensor to_environment(const Tensor& samples) const;
  /// The same for its mode, which is rounded if the box holds integers.
  Tensor deterministic(const Tensor& outputs, const Tensor& masks = {}) const;

 private:
  Tensor logits(const Tensor& outputs) const;

  std::string log_std_name_;
  Space space_;
  double min_std_;
};

}  // namespace pullback
