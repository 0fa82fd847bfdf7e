#pragma once

#include <pullback/engine/tensor.h>

namespace pullback {

/// Turns the cotangent of a primitive's output into those of its inputs. Every rule is written in public ops,
/// so its own derivative follows from the same rules.
class VectorJacobianRule {
 public:
  VectorJacobianRule(const Tensor& output, const Tensor& cotangent) : y_(output), g_(cotangent) {}

  /// Inputs are asked for in rising order.
  Tensor for_input(size_t input);

 private:
  /// May still have the output's shape, where the input was broadcast.
  Tensor stretched(size_t input);
  Tensor slice_for(size_t part);
  Tensor users_rule(size_t input);

  const Tensor &y_, &g_;
  size_t parts_passed_ = 0;  ///< With the next, keeps a concatenation of many parts linear
  int64_t offset_ = 0;
  std::vector<Tensor> users_cotangents_;  ///< A user's vjp gives all of them at once
};

}  // namespace pullback
