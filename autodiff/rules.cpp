#include <bit>
#include <cmath>
#include <numeric>

#include <pullback/autodiff/rules.h>
#include <pullback/engine/custom_op.h>
#include <pullback/engine/graph/node.h>
#include <pullback/engine/ops.h>
#include <pullback/kernels/error.h>

namespace pullback {
namespace {

/// Undoes broadcasting.
Tensor sum_to(const Tensor& g, const Shape& shape) {
  if (g.shape() == shape) return g;
  std::vector<int> axes;
  for (int axis = -g.rank(); axis < 0; ++axis) {
    if (axis < -shape.rank() || shape[axis] != g.shape()[axis]) axes.push_back(axis);
  }
  return reshape(sum(g, axes), shape);
}

/// `g` with `before` and `after` zeros along an axis.
Tensor padded(const Tensor& g, int axis, int64_t before, int64_t after) {
  const auto margin = [&](int64_t length) {
    return zeros(g.shape().with(axis, length), g.dtype(), g.device());
  };
  return concatenate({margin(before), g, margin(after)}, axis);
}

/// Each row takes the value of the row that a scan in this direction visits just before it.
Tensor lagged(const Tensor& x, bool reverse) {
  const int64_t length = x.shape()[0];
  if (length == 0) return x;
  return reverse ? padded(slice(x, 0, 1, length), 0, 0, 1) : padded(slice(x, 0, 0, length - 1), 0, 1, 0);
}

/// All of `g` unless this operand lost, and half where they tied. A NaN loses to nothing.
Tensor winners_share(const Tensor& g, const Tensor& lost, const Tensor& tied) {
  return where(tied, 0.5 * g, where(lost, 0, g));
}

/// x^0 is flat, but 0 * x^-1 is NaN at x = 0. A tracked exponent needs the true formula everywhere else.
Tensor pow_by_base(const Tensor& x, const Tensor& exponent) {
  const Tensor flat =
      exponent.tracked() ? (exponent == 0) & (broadcast_to(x, exponent.shape()) == 0) : exponent == 0;
  return exponent * pow(x, where(flat, 0, exponent - 1));
}

bool is_finite_number(const Node& node) {
  const uint64_t bits = node.attributes.bits;
  return node.op == Op::full &&
         std::isfinite(node.dtype == DType::float64 ? std::bit_cast<double>(bits)
                                                    : std::bit_cast<float>(static_cast<uint32_t>(bits)));
}

/// A factor gets nothing from the elements that an infinity masks. Squares are spared the test, and so are
/// the rules' own products, whose operands have been through it: second derivatives are mostly made of those.
Tensor unmasked(const Tensor& values, const Tensor& g, const Node& node, size_t factor) {
  const bool is_square = node.inputs[0].handle() == node.inputs[1].handle();
  if (node.inputs[factor].shape() == g.shape() && (is_square || node.is_derivative)) return values;
  if (is_finite_number(values.node())) return values;
  // Among bools, a < b is b & !a in one op.
  return where(broadcast_to(abs(values) < HUGE_VAL, g.shape()) < (g == 0), 0, values);
}

Tensor matmul_rule(const Node& node, const Tensor& g, size_t input) {
  const Tensor &a = node.inputs[0], &b = node.inputs[1];
  const bool ta = node.attributes.transpose_a, tb = node.attributes.transpose_b;
  const Precision precision = node.attributes.precision;
  if (input == 0) return ta ? matmul(b, g, {tb, true}, precision) : matmul(g, b, {false, !tb}, precision);
  return tb ? matmul(g, a, {true, ta}, precision) : matmul(a, g, {!ta, false}, precision);
}

Tensor transpose_matrices(const Tensor& x) {
  std::vector<int> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[x.rank() - 2], order.back());
  return transpose(x, order);
}

/// Square matrices with zeros above the diagonal, and the diagonal scaled.
Tensor lower_triangle(const Tensor& x, double diagonal) {
  const Tensor column = expand_dims(arange(x.shape()[-1], DType::int32, x.device()), 0),
               row = transpose(column);
  return where(column < row, x, where(column == row, diagonal * x, 0));
}

/// The symmetric part of L⁻ᵀ Φ(Lᵀ g) L⁻¹, where Φ is the lower triangle with half its diagonal.
Tensor cholesky_rule(const Tensor& lower, const Tensor& g) {
  const Tensor left = solve_triangular(lower, lower_triangle(matmul(lower, g, {.a = true}), 0.5), true);
  const Tensor both = solve_triangular(lower, transpose_matrices(left), true);
  return 0.5 * (both + transpose_matrices(both));
}

Tensor solve_triangular_rule(const Node& node, const Tensor& y, const Tensor& g, size_t input) {
  const bool transposed = node.attributes.transpose_a;
  Tensor by_b = solve_triangular(node.inputs[0], g, !transposed);
  if (input == 1) return by_b;
  return -lower_triangle(transposed ? matmul(y, by_b, {.b = true}) : matmul(by_b, y, {.b = true}), 1);
}

Tensor max_rule(const Node& node, const Tensor& y, const Tensor& g) {
  std::vector<int> axes;
  for (int axis = node.attributes.axis; axis < node.attributes.end_axis; ++axis) axes.push_back(axis);
  const Tensor chosen = !(node.inputs[0] < y);  // Everything, if the maximum is NaN
  return where(chosen, g / sum(cast(chosen, g.dtype()), axes, true), 0);
}

Tensor transpose_rule(const Node& node, const Tensor& g) {
  std::vector<int> inverse(g.rank());
  for (int axis = 0; axis < g.rank(); ++axis) inverse[node.attributes.order[axis]] = axis;
  return transpose(g, inverse);
}

Tensor scan_rule(const Node& node, const Tensor& y, const Tensor& g, size_t input) {
  const bool reverse = node.attributes.reverse;
  const Tensor total =
      scan(g, lagged(node.inputs[1], !reverse), reverse ? Direction::forward : Direction::reverse);
  return input == 0 ? total : total * lagged(y, reverse);
}

}  // namespace

Tensor VectorJacobianRule::for_input(size_t input) {
  return sum_to(stretched(input), y_.node().inputs[input].shape());
}

Tensor VectorJacobianRule::slice_for(size_t part) {
  const Node& node = y_.node();
  const int axis = node.attributes.axis;
  for (; parts_passed_ < part; ++parts_passed_) offset_ += node.inputs[parts_passed_].shape()[axis];
  return slice(g_, axis, offset_, offset_ + node.inputs[part].shape()[axis]);
}

Tensor VectorJacobianRule::users_rule(size_t input) {
  const Node& node = y_.node();
  if (node.attributes.definition == nullptr) fail(node.name(), " has no derivative");
  if (users_cotangents_.empty()) users_cotangents_ = node.attributes.definition->vjp(node.inputs, y_, g_);
  if (users_cotangents_.size() != node.inputs.size() || !users_cotangents_[input].defined())
    fail(node.name(), ": its vjp must give a cotangent for each of its ", node.inputs.size(), " inputs");
  const Tensor &x = node.inputs[input], &share = users_cotangents_[input];
  if (share.shape() != x.shape() || share.dtype() != x.dtype()) {
    fail(node.name(), ": its vjp gives ", describe(share), " for input ", input, ", which is ", describe(x),
         share.count() > x.count() ? "; sum() over the axes along which that input was stretched" : "");
  }
  return share;
}

Tensor VectorJacobianRule::stretched(size_t input) {
  const Node& node = y_.node();
  const Tensor &y = y_, &g = g_, &x = node.inputs[input], &a = node.inputs.front(), &b = node.inputs.back();
  const Tensor& other = input == 0 ? b : a;
  const Attributes& attributes = node.attributes;
  const int axis = attributes.axis;
  const auto wide = [&](const Tensor& operand) { return broadcast_to(operand, y.shape()); };
  switch (node.op) {
    case Op::negative: return -g;
    case Op::abs: return where(x == 0, 0, where(x < 0, -g, g));
    case Op::floor:
    case Op::floor_divide: return zeros_like(y);
    case Op::sqrt: return g / (2 * y);
    case Op::exp: return g * y;
    case Op::log: return g / x;
    case Op::log1p: return g / (1 + x);
    case Op::tanh: return g * (1 - y * y);
    case Op::sin: return g * cos(x);
    case Op::cos: return -g * sin(x);
    case Op::relu: return where(y == 0, 0, g);
    case Op::flush_tiny:
    case Op::add: return g;
    case Op::subtract: return input == 0 ? g : -g;
    case Op::multiply: return g * unmasked(other, g, node, input);
    case Op::divide: return input == 0 ? g / b : -(g / b) * unmasked(y, g, node, input);
    case Op::remainder: return input == 0 ? g : -g * stop_gradient(floor_divide(a, b));
    case Op::pow:
      return g * (input == 0 ? pow_by_base(a, wide(b)) : y * log(where((wide(a) == 0) & (b > 0), 1, a)));
    case Op::maximum: return winners_share(g, x < other, x == other);
    case Op::minimum: return winners_share(g, x > other, x == other);
    case Op::transfer: return g.to(x.device());
    case Op::cast: return cast(g, x.dtype());
    case Op::where: return input == 1 ? where(a, g, 0) : where(a, 0, g);
    case Op::reshape: return reshape(g, x.shape());
    case Op::broadcast_to: return g;
    case Op::transpose: return transpose_rule(node, g);
    case Op::slice:
      return padded(g, axis, attributes.start, x.shape()[axis] - attributes.start - y.shape()[axis]);
    case Op::concatenate: return slice_for(input);
    case Op::matmul: return matmul_rule(node, g, input);
    case Op::cholesky: return cholesky_rule(y, g);
    case Op::solve_triangular: return solve_triangular_rule(node, y, g, input);
    case Op::sum: return broadcast_to(g, x.shape());
    case Op::max: return max_rule(node, y, g);
    case Op::take: return scatter_add(g, b, axis, x.shape()[axis]);
    case Op::scatter_add: return take(g, b, axis);
    case Op::scan: return scan_rule(node, y, g, input);
    case Op::external: return users_rule(input);

    // These have no derivative. They are listed so that the compiler names an op with no rule.
    case Op::less:
    case Op::less_equal:
    case Op::equal:
    case Op::leaf:
    case Op::full:
    case Op::stop_gradient:
    case Op::put:
    case Op::uniform:
    case Op::permutation:
    case Op::check_finite: break;
  }
  fail(name_of(node.op), " has no derivative");
}

}  // namespace pullback
