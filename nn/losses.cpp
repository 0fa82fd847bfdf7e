#include <pullback/engine/ops.h>
#include <pullback/engine/support/require.h>
#include <pullback/kernels/error.h>
#include <pullback/nn/losses.h>

namespace pullback {

Tensor squared_error(const Tensor& prediction, const Tensor& target) {
  require_same_shape("squared_error", prediction, target);
  return square(prediction - target);
}

Tensor mean_squared_error(const Tensor& prediction, const Tensor& target) {
  return mean(squared_error(prediction, target));
}

Tensor clipped_surrogate(const Tensor& ratio, const Tensor& advantages, const Operand& clip) {
  require_same_shape("clipped_surrogate", ratio, advantages);
  const Tensor margin = clip.as(ratio.dtype(), ratio.device(), "clipped_surrogate");
  return minimum(ratio * advantages, pullback::clip(ratio, 1 - margin, 1 + margin) * advantages);
}

}  // namespace pullback
