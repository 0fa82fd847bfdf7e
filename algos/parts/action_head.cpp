#include <pullback/algos/parts/action_head.h>
#include <pullback/algos/policy.h>
#include <pullback/engine/ops.h>

namespace pullback::detail {

Tensors ActionHead::init(double initial_std, Device device) const {
  if (space_.is_discrete()) return {};
  return {{log_std_name_, full({space_.size()}, std::log(initial_std), DType::float32, device)}};
}

void ActionHead::widen_to(const Tensor& least, const Variables& weights) const {
  if (space_.is_discrete()) return;
  const NoGrad no_grad;
  const Variable& log_std = weights[log_std_name_];
  log_std.assign(maximum(log_std, cast(log(least), log_std.dtype())));
}

std::unique_ptr<Distribution> ActionHead::distribution(const Tensors& weights, const Tensor& outputs) const {
  if (space_.is_discrete()) return std::make_unique<Categorical>(outputs);
  const Tensor& log_std = weights[log_std_name_];
  return std::make_unique<Gaussian>(outputs, min_std_ > 0 ? maximum(log_std, std::log(min_std_)) : log_std);
}

std::unique_ptr<Distribution> ActionHead::blank(const Tensors& weights, const Shape& batch,
                                                Device device) const {
  return distribution(
      weights, zeros(batch.replacing(batch.rank(), batch.rank(), {outputs()}), DType::float32, device));
}

Tensor ActionHead::to_environment(const Tensor& samples) const {
  if (!space_.is_discrete()) return ActionScale(space_)(samples);
  return cast(expand_dims(samples, -1), DType::float32) + space_.low[0];
}

}  // namespace pullback::detail
