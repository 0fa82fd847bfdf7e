#include <pullback/algos/action_head.h>
#include <pullback/algos/policy.h>
#include <pullback/engine/ops.h>

namespace pullback {

Tensors ActionHead::init(double initial_std, Device device) const {
  if (space_.is_discrete()) return {};
  return {{log_std_name_, full({space_.size()}, std::log(initial_std), DType::float32, device)}};
}

std::unique_ptr<Distribution> ActionHead::distribution(const Tensors& weights, const Tensor& outputs) const {
  if (space_.is_discrete()) return std::make_unique<Categorical>(outputs);
  return std::make_unique<Gaussian>(outputs, weights[log_std_name_]);
}

Tensor ActionHead::to_environment(const Tensor& samples) const {
  return space_.is_discrete() ? cast(expand_dims(samples, -1), DType::float32) : ActionScale(space_)(samples);
}

}  // namespace pullback
