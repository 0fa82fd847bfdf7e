// Numerical methods, composed of primitives so that they have every derivative.
#include <cmath>
#include <numbers>
#include <numeric>

#include <pullback/engine/ops/rules.h>

namespace pullback {
namespace {

/// It holds for -0 too.
Tensor has_minus_sign(const Tensor& x) { return (x < 0) | (1 / x < 0); }

/// For |t| <= 1. Halving the angle twice brings the tangent under 0.2, where its series is soon exact.
Tensor arctan(Tensor t) {
  for (int halving = 0; halving < 2; ++halving) t = t / (1 + sqrt(1 + square(t)));
  const int terms = t.dtype() == DType::float64 ? 13 : 7;
  const Tensor squared = square(t);
  Tensor series = full_like(t, 1.0 / (2 * terms - 1));
  for (int term = terms - 1; term > 0; --term) series = 1.0 / (2 * term - 1) - squared * series;
  return 4 * t * series;
}

}  // namespace

Tensor eye(int64_t size, DType dtype, Device device) {
  const Tensor positions = arange(size, DType::int32, device);
  return cast(expand_dims(positions, 0) == expand_dims(positions, 1), dtype);
}

Tensor arctan2(const Tensor& y, const Tensor& x) {
  using std::numbers::pi;
  rules::require_same_dtype("arctan2", y, x);
  rules::require_domain("arctan2", y, kernels::Domain::real);
  const Tensor is_steep = abs(y) > abs(x), across = where(is_steep, x, y), along = where(is_steep, y, x);
  const Tensor is_below = has_minus_sign(y), is_behind = has_minus_sign(x);
  // 0 / 0 and inf / inf still have a direction.
  const Tensor is_origin = (along == 0) & (across == 0), is_far = (abs(x) == HUGE_VAL) & (abs(y) == HUGE_VAL);
  const Tensor ratio = where(is_origin, 0 * across, across) / where(is_origin | is_far, 1, along);
  const Tensor angle = arctan(where(is_far & (x == y), 1, where(is_far, -1, ratio)));
  return where(is_steep, where(is_below, -pi / 2 - angle, pi / 2 - angle),
               where(is_behind, where(is_below, angle - pi, angle + pi), angle));
}

Tensor cumsum(const Tensor& x, int axis) {
  if (!is_float(x.dtype())) return cast(cumsum(cast(x, DType::float64), axis), DType::int64);
  std::vector<int> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[x.shape().resolve(axis, "cumsum")], order.front());
  return transpose(scan(transpose(x, order), 1, Direction::forward), order);
}

// Gauss and Jordan's elimination. Masks choose the pivots, so each matrix of a batch has its own.
Tensor solve(const Tensor& a, const Tensor& b) {
  rules::require_same_dtype("solve", a, b);
  rules::require_domain("solve", a, kernels::Domain::real);
  if (a.rank() < 2 || a.shape()[-1] != a.shape()[-2])
    fail("solve: needs square matrices, but got ", describe(a));
  const int64_t size = a.shape()[-1];
  if (b.rank() == 0 || b.shape()[b.rank() == 1 ? 0 : -2] != size)
    rules::mismatch("solve", a, b, "differ in their number of rows");
  if (b.rank() == 1) return squeeze(solve(a, expand_dims(b, 1)), -1);
  const std::optional<Shape> columns = rules::broadcast(a.shape().with(-1, 1), b.shape().with(-1, 1));
  if (!columns) rules::mismatch("solve", a, b, "have batch axes that cannot be broadcast together");

  Tensor rest = concatenate(
      {broadcast_to(a, columns->with(-1, size)), broadcast_to(b, columns->with(-1, b.shape()[-1]))}, -1);
  const Tensor positions = broadcast_to(expand_dims(arange(size, DType::int64, a.device()), 1), *columns);
  Tensor is_used = zeros(*columns, DType::boolean, a.device());
  std::vector<Tensor> pivots;
  for (int64_t done = 0; done < size; ++done) {
    const Tensor column = slice(rest, -1, 0, 1), others = slice(rest, -1, 1, INT64_MAX);
    const Tensor is_pivot = positions == argmax(where(is_used, -1, abs(column)), -2, true);
    const auto pivot_row = [&](const Tensor& x) { return sum(where(is_pivot, x, 0), -2, true); };
    check_finite(1 / pivot_row(column), "solve: the matrix is singular or not finite, for 1 over a pivot");
    const Tensor row = pivot_row(others) / pivot_row(column);
    rest = where(is_pivot, row, others - column * row);
    is_used = is_used | is_pivot;
    pivots.push_back(is_pivot);
  }
  for (Tensor& pivot : pivots) pivot = sum(where(pivot, rest, 0), -2, true);
  return size == 0 ? rest : concatenate(pivots, -2);
}

}  // namespace pullback
