#include <cmath>
#include <limits>

#include <pullback/engine/support/require.h>
#include <pullback/nn/steps.h>

namespace pullback {
namespace {

/// Adam divides a gradient by its own size, so the quotient has a slope at 0 although the root has none.
Tensor guarded_root(const Tensor& second, const Tensor& previous, const Tensor& gradient, double beta) {
  if (!second.tracked()) return sqrt(second);
  const auto root_unless = [&](const Tensor& skipped, const Operand& other) {
    return where(skipped, other, sqrt(where(skipped, 1, second)));
  };
  if (previous.tracked()) return root_unless(second == 0, 0);
  // A first step takes the root of a square, whose higher derivatives would be rounding errors at a tiny
  // gradient.
  return root_unless((previous == 0) | (second == 0), std::sqrt(1 - beta) * abs(gradient));
}

}  // namespace

Tensor squared_norm(const Tensors& parts) {
  std::vector<Tensor> squares;
  for (const auto& [name, part] : parts) squares.push_back(sum(square(part)));
  return sum(stack(squares, 0));
}

Tensors clip_norm(const Tensors& gradients, double max_norm) {
  if (!(max_norm > 0)) fail<InputError>("clip_norm: the norm must be above 0, but is ", max_norm);
  const Tensor scale = max_norm / sqrt(maximum(squared_norm(gradients), max_norm * max_norm));
  return gradients.map([&](const std::string&, const Tensor& gradient) { return scale * gradient; });
}

Tensors descend(const Tensors& weights, const Tensors& gradients, const Operand& lr) {
  require_alike("descend", weights, gradients, "gradient");
  std::map<const void*, Tensor> stepped;
  return weights.map([&](const std::string& name, const Tensor& weight) {
    const Tensor& gradient = gradients[name];
    // Only a tracked tensor is tied by being shared: grad() gives each of its names the whole gradient.
    if (!weight.tracked()) return weight - lr * gradient;
    Tensor& result = stepped[weight.handle().get()];
    if (!result.defined()) result = weight - lr * gradient;
    return result;
  });
}

AdamStep adam_step(const Tensor& gradient, const AdamMoments& moments, const Tensor& lr, const Tensor& step,
                   const AdamStepOptions& options) {
  const Tensor rate = cast(lr / (1 - pow(options.beta1, step)), gradient.dtype());
  const Tensor correction = cast(1 / sqrt(1 - pow(options.beta2, step)), gradient.dtype());
  // Under zero gradients the moments would decay into denormals, which are slow.
  const Tensor first = flush_tiny(options.beta1 * moments.mean + (1 - options.beta1) * gradient);
  const Tensor second = flush_tiny(options.beta2 * moments.square + (1 - options.beta2) * square(gradient));
  const Tensor root =
      guarded_root(second, moments.square, gradient, options.beta2) * correction + options.epsilon;
  const bool epsilon_survives = options.epsilon >= std::numeric_limits<float>::min();
  return {epsilon_survives ? rate * first / root : where(root > 0, rate * first / root, 0), {first, second}};
}

}  // namespace pullback
