#include <limits>

#include <pullback/engine/ops/rules.h>

namespace pullback {
namespace {

/// exp(-|x|). With `where` in the place of `abs`, each side of 0 is a smooth formula for the whole function,
/// so derivatives at 0 are right too.
Tensor decayed(const Tensor& x) { return exp(where(x > 0, -x, x)); }

/// What to subtract before `exp`. The result does not depend on it, so it is a constant.
Tensor peak(const char* op, const Tensor& x, const Axes& axes) {
  rules::require_domain(op, x, kernels::Domain::real);
  const Tensor largest = max(stop_gradient(x), rules::resolve(op, axes, x.shape()), true);
  return where(abs(largest) < std::numeric_limits<double>::infinity(), largest, 0);
}

}  // namespace

Tensor sigmoid(const Tensor& x) {
  rules::require_domain("sigmoid", x, kernels::Domain::real);
  const Tensor small = decayed(x);
  return where(x > 0, 1, small) / (1 + small);
}

Tensor softplus(const Tensor& x) {
  rules::require_domain("softplus", x, kernels::Domain::real);
  return where(x > 0, x, 0) + log1p(decayed(x));
}

Tensor logsumexp(const Tensor& x, const Axes& axes, bool keepdims) {
  const Tensor shift = peak("logsumexp", x, axes);
  const Tensor total = sum(exp(x - shift), axes, keepdims);
  return log(total) + reshape(shift, total.shape());
}

Tensor log_softmax(const Tensor& x, int axis) {
  const Tensor shifted = x - peak("log_softmax", x, axis);
  return shifted - log(sum(exp(shifted), axis, true));
}

Tensor softmax(const Tensor& x, int axis) {
  const Tensor weights = exp(x - peak("softmax", x, axis));
  return weights / sum(weights, axis, true);
}

}  // namespace pullback
