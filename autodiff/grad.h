#pragma once

#include <pullback/engine/named.h>

namespace pullback {

/// For `grad`, and for every derivative that is built from it.
struct GradOptions {
  /// Gradients can be differentiated again. Turn this off to get constants, as first-order MAML does.
  bool create_graph = true;
  /// Gives zeros for an input that has no path to the output, which is otherwise an error.
  bool allow_unused = false;
};

/// The gradient of a one-element `y` with respect to each of `xs`, which need not be leaves.
std::vector<Tensor> grad(const Tensor& y, const std::vector<Tensor>& xs, GradOptions options = {});
inline std::vector<Tensor> grad(const Tensor& y, std::initializer_list<Tensor> xs, GradOptions options = {}) {
  return grad(y, std::vector(xs), options);
}
Tensor grad(const Tensor& y, const Tensor& x, GradOptions options = {});
Tensors grad(const Tensor& y, const Tensors& xs, GradOptions options = {});

/// The gradient of sum(y * cotangent), with the cotangent held fixed.
std::vector<Tensor> vjp(const Tensor& y, const std::vector<Tensor>& xs, const Tensor& cotangent,
                        GradOptions options = {});
inline std::vector<Tensor> vjp(const Tensor& y, std::initializer_list<Tensor> xs, const Tensor& cotangent,
                               GradOptions options = {}) {
  return vjp(y, std::vector(xs), cotangent, options);
}
Tensor vjp(const Tensor& y, const Tensor& x, const Tensor& cotangent, GradOptions options = {});
Tensors vjp(const Tensor& y, const Tensors& xs, const Tensor& cotangent, GradOptions options = {});

}  // namespace pullback
