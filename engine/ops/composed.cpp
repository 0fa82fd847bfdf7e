#include <limits>

#include <pullback/engine/ops/rules.h>

namespace pullback {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// exp(-|x|). With `where` in the place of `abs`, each side of 0 is a smooth formula for the whole function,
/// so derivatives at 0 are right too.
Tensor decayed(const Tensor& x) { return exp(where(x > 0, -x, x)); }

/// What to subtract before `exp`. The result does not depend on it, so it is a constant.
Tensor peak(const char* op, const Tensor& x, const Axes& axes) {
  rules::require_domain(op, x, kernels::Domain::real);
  return max(stop_gradient(x), rules::resolve(op, axes, x.shape()), true);
}

Tensor finite_or_zero(const Tensor& x) { return where(abs(x) < kInfinity, x, 0); }

/// Logits that are at most 0, with the same probabilities.
Tensor lowered(const char* op, const Tensor& x, int axis) {
  const Tensor largest = peak(op, x, axis);
  check_finite(where(largest == -kInfinity, largest, 0),
               text(op, ": every logit of a row is masked, so it has no probabilities. The row's largest"));
  return x - finite_or_zero(largest);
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
  const Tensor shift = finite_or_zero(peak("logsumexp", x, axes));
  const Tensor total = sum(exp(x - shift), axes, keepdims);
  // Where everything is masked, the result is one more mask, and no derivative may meet log(0).
  const Tensor is_masked = total == 0;
  return where(is_masked, -kInfinity, log(where(is_masked, 1, total)) + reshape(shift, total.shape()));
}

Tensor log_softmax(const Tensor& x, int axis) {
  const Tensor shifted = lowered("log_softmax", x, axis);
  return shifted - log(sum(exp(shifted), axis, true));
}

Tensor softmax(const Tensor& x, int axis) {
  const Tensor weights = exp(lowered("softmax", x, axis));
  return weights / sum(weights, axis, true);
}

}  // namespace pullback
