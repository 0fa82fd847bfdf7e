#pragma once

#include <pullback/autodiff/grad.h>

// Derivatives that are built from `grad` and `vjp`. Like those, they can be differentiated again and
// compiled.
namespace pullback {

/// How fast `y` changes as the inputs move along their tangents. It has the shape of `y`.
Tensor jvp(const Tensor& y, const Tensor& x, const Tensor& tangent, GradOptions options = {});
Tensor jvp(const Tensor& y, const Tensors& xs, const Tensors& tangents, GradOptions options = {});

/// The Hessian of a one-element `y` times a direction, without forming the Hessian.
Tensor hvp(const Tensor& y, const Tensor& x, const Tensor& direction, GradOptions options = {});
Tensors hvp(const Tensor& y, const Tensors& xs, const Tensors& directions, GradOptions options = {});

/// Every first derivative, with the axes of `y` and then those of the input. It takes one backward pass for
/// each element of `y`.
Tensor jacobian(const Tensor& y, const Tensor& x, GradOptions options = {});
Tensors jacobian(const Tensor& y, const Tensors& xs, GradOptions options = {});

/// Every second derivative of a one-element `y`, with the axes of `x` twice. It is zero where `y` is linear.
Tensor hessian(const Tensor& y, const Tensor& x, GradOptions options = {});
/// A square matrix over all the inputs' elements, in the order of their names.
Tensor hessian(const Tensor& y, const Tensors& xs, GradOptions options = {});

}  // namespace pullback
