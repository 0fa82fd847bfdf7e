#include <algorithm>

#include <pullback/engine/ops/rules.h>

namespace pullback {
namespace {

/// The primitive reduces one run of neighbouring axes, and keeps them with extent 1.
Tensor reduce(Op op, const char* name, const Tensor& x, const Axes& axes, bool keepdims) {
  std::vector<int> sorted = rules::resolve(name, axes, x.shape());
  std::ranges::sort(sorted, std::greater<>());
  Tensor result = x;
  Shape squeezed = x.shape();
  for (size_t i = 0; i < sorted.size();) {
    const int end = sorted[i] + 1;
    int first = end;
    Shape kept = result.shape();
    for (; i < sorted.size() && sorted[i] == first - 1; ++i) kept = kept.with(--first, 1);
    const int64_t length = result.shape().count(first, end);
    if (length == 0 && op == Op::max) fail(name, ": ", describe(x), " has no elements to choose from");
    if (length != 1) result = apply({op, kept, x.dtype(), {result}, {.axis = first, .end_axis = end}});
    squeezed = squeezed.replacing(first, end, {});
  }
  return reshape(result, keepdims ? result.shape() : squeezed);
}

}  // namespace

Tensor sum(const Tensor& x, const Axes& axes, bool keepdims) {
  return reduce(Op::sum, "sum", size_of(x.dtype()) == 1 ? cast(x, DType::int64) : x, axes, keepdims);
}

Tensor mean(const Tensor& x, const Axes& axes, bool keepdims) {
  rules::require_domain("mean", x, kernels::Domain::real);
  int64_t length = 1;
  for (const int axis : rules::resolve("mean", axes, x.shape())) length *= x.shape()[axis];
  if (length == 0) fail("mean: ", describe(x), " has no elements to average");
  return sum(x, axes, keepdims) / length;
}

Tensor variance(const Tensor& x, const Axes& axes, bool keepdims) {
  return mean(square(x - mean(x, axes, true)), axes, keepdims);
}

Tensor max(const Tensor& x, const Axes& axes, bool keepdims) {
  return reduce(Op::max, "max", x, axes, keepdims);
}

Tensor min(const Tensor& x, const Axes& axes, bool keepdims) {  // NOLINT(misc-no-recursion)
  if (x.dtype() == DType::uint8) return cast(min(cast(x, DType::int32), axes, keepdims), x.dtype());
  // Each of these reverses its type's order and is its own inverse.
  const auto reversed = [](const Tensor& y) {
    return is_float(y.dtype()) ? -y : is_integer(y.dtype()) ? -1 - y : !y;
  };
  return reversed(reduce(Op::max, "min", reversed(x), axes, keepdims));
}

Tensor argmax(const Tensor& x, int axis, bool keepdims) {
  const int at = x.shape().resolve(axis, "argmax");
  const int64_t length = x.shape()[at];
  Shape along{length};
  while (along.rank() < x.rank() - at) along = along.replacing(1, 1, {1});
  const Tensor positions = reshape(arange(length, DType::int64, x.device()), along);
  const Tensor best =
      (x == reduce(Op::max, "argmax", x, at, true)) | (x != x);  // NOLINT(misc-redundant-expression)
  return min(where(best, positions, length), at, keepdims);
}

Tensor scan(const Tensor& x, const Operand& decay, Direction direction) {
  rules::require_domain("scan", x, kernels::Domain::real);
  x.shape().resolve(0, "scan");
  const Tensor factors = decay.as(x.dtype(), x.device(), "scan");
  rules::require_same_dtype("scan", x, factors);
  if (factors.rank() > 0 && factors.shape() != x.shape())
    rules::mismatch("scan", x, factors, "differ in shape");
  return apply({Op::scan,
                x.shape(),
                x.dtype(),
                {x, broadcast_to(factors, x.shape())},
                {.reverse = direction == Direction::reverse}});
}

}  // namespace pullback
