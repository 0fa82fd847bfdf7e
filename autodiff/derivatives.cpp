#include <pullback/autodiff/derivatives.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/support/require.h>

namespace pullback {
namespace {

/// One input stands in a set under this name, which messages show.
Tensors alone(const Tensor& x) { return {{"x", x}}; }

/// A gradient as one vector, recorded whatever the caller's scope, since it is about to be differentiated.
Tensor recorded_vjp(const Tensor& y, const Tensors& xs, const Tensor& cotangent, GradOptions options) {
  const NoGrad recording(false);
  return flatten(vjp(y, xs, cotangent, {.allow_unused = options.allow_unused}));
}

Tensor recorded_grad(const Tensor& y, const Tensors& xs, GradOptions options) {
  const NoGrad recording(false);
  return flatten(grad(y, xs, {.allow_unused = options.allow_unused}));
}

/// A gradient may be constant where its function is not, so a missing path to it is no mistake.
GradOptions of_gradient(GradOptions options) { return {options.create_graph, /*allow_unused=*/true}; }

}  // namespace

// A vjp is linear in its cotangent, so its own vjp with respect to that is the transpose: the jvp.
Tensor jvp(const Tensor& y, const Tensors& xs, const Tensors& tangents, GradOptions options) {
  require_alike("jvp", xs, tangents, "direction");
  const Tensor cotangent = zeros_like(y).requires_grad("cotangent");
  return vjp(recorded_vjp(y, xs, cotangent, options), cotangent, flatten(tangents), of_gradient(options));
}

Tensors hvp(const Tensor& y, const Tensors& xs, const Tensors& directions, GradOptions options) {
  require_alike("hvp", xs, directions, "direction");
  return vjp(recorded_grad(y, xs, options), xs, flatten(directions), of_gradient(options));
}

Tensors jacobian(const Tensor& y, const Tensors& xs, GradOptions options) {
  const Tensor positions = reshape(arange(y.count(), DType::int64, y.device()), y.shape());
  std::vector<Tensors> rows;
  for (int64_t i = 0; i < y.count(); ++i)
    rows.push_back(vjp(y, xs, cast(positions == i, y.dtype()), options));
  return xs.map([&](const std::string& name, const Tensor& x) {
    const Shape shape = x.shape().replacing(0, 0, y.shape());
    std::vector<Tensor> own;
    for (const Tensors& row : rows) own.push_back(reshape(row[name], {x.count()}));
    return own.empty() ? zeros(shape, x.dtype(), x.device()) : reshape(concatenate(own, 0), shape);
  });
}

Tensor hessian(const Tensor& y, const Tensors& xs, GradOptions options) {
  const Tensor gradient = recorded_grad(y, xs, options);
  std::vector<Tensor> blocks;
  for (const auto& [name, block] : jacobian(gradient, xs, of_gradient(options)))
    blocks.push_back(reshape(block, {gradient.count(), xs[name].count()}));
  return concatenate(blocks, 1);
}

Tensor jvp(const Tensor& y, const Tensor& x, const Tensor& tangent, GradOptions options) {
  return jvp(y, alone(x), alone(tangent), options);
}

Tensor hvp(const Tensor& y, const Tensor& x, const Tensor& direction, GradOptions options) {
  return hvp(y, alone(x), alone(direction), options).begin()->second;
}

Tensor jacobian(const Tensor& y, const Tensor& x, GradOptions options) {
  return jacobian(y, alone(x), options).begin()->second;
}

Tensor hessian(const Tensor& y, const Tensor& x, GradOptions options) {
  return reshape(hessian(y, alone(x), options), x.shape().replacing(0, 0, x.shape()));
}

}  // namespace pullback
