#include <algorithm>
#include <numeric>

#include <pullback/engine/ops/rules.h>

namespace pullback {
namespace {

Tensor filled(const char* op, const Shape& shape, Scalar value, DType dtype, Device device) {
  rules::require_sized(op, shape);
  return apply({Op::full, shape, dtype, {}, {.bits = detail::bits_as(value, dtype, op)}, device});
}

/// The two as tensors of one type.
Inputs paired(const char* op, const Operand& a, const Operand& b) {
  if (a.is_number() && b.is_number()) fail(op, ": both operands are C++ numbers, so the result has no type");
  const Tensor& model = a.is_number() ? b.tensor() : a.tensor();
  Inputs both{a.as(model.dtype(), model.device(), op), b.as(model.dtype(), model.device(), op)};
  rules::require_same_dtype(op, both[0], both[1]);
  return both;
}

Shape common_shape(const char* op, const Inputs& operands) {
  Shape shape = operands[0].shape();
  for (size_t i = 1; i < operands.size(); ++i) {
    for (size_t j = 0; j < i; ++j) {
      if (rules::broadcast(operands[j].shape(), operands[i].shape())) continue;
      rules::mismatch(op, operands[j], operands[i], "cannot be broadcast together");
    }
    shape = rules::broadcast(shape, operands[i].shape()).value_or(shape);
  }
  if (std::ranges::any_of(operands, [&](const Tensor& x) { return x.count() == shape.count(); }))
    return shape;
  for (const Tensor& a : operands) {
    for (const Tensor& b : operands) {
      if (&a >= &b || a.rank() == b.rank() || a.count() == 1 || b.count() == 1) continue;
      rules::mismatch(
          op, a, b,
          text("would both be stretched, to ", shape, ". If they should match, squeeze() or reshape() one; ",
               "if this is meant, give them the same rank with expand_dims()"));
    }
  }
  return shape;
}

Tensor elementwise(kernels::ElementOp op, const Tensor& x) {
  rules::require_domain(info(op).name, x, info(op).domain);
  return apply({static_cast<Op>(op), x.shape(), x.dtype(), {x}});
}

Tensor elementwise(kernels::ElementOp op, const Operand& a, const Operand& b) {
  const auto& [name, arity, domain, yields] = info(op);
  Inputs both = paired(name, a, b);
  rules::require_domain(name, both[a.is_number() ? 1 : 0], domain);
  const DType dtype = yields == kernels::Yields::boolean ? DType::boolean : both[0].dtype();
  return apply({static_cast<Op>(op), common_shape(name, both), dtype, std::move(both)});
}

const Tensor& require_bool(const char* op, const Tensor& x) {
  if (x.dtype() != DType::boolean) fail(op, ": needs bool, but got ", describe(x));
  return x;
}

}  // namespace

Tensor Operand::as(DType dtype, Device device, const char* op) const {
  return number_ ? filled(op, {}, *number_, dtype, device) : tensor_;
}

Tensor full(const Shape& shape, Scalar value, DType dtype, Device device) {
  return filled("full", shape, value, dtype, device);
}

Tensor arange(int64_t count, DType dtype, Device device) {
  if (count < 0) fail("arange: the count ", count, " is negative");
  const Shape shape{count};
  std::vector<int64_t> values(count);
  std::iota(values.begin(), values.end(), 0);
  return cast(tensor(values, shape, device), dtype);
}

// A function for each row of the op table, under the row's name.
#define PULLBACK_DEFINE_1(name) \
  Tensor name(const Tensor& x) { return elementwise(kernels::ElementOp::name, x); }
#define PULLBACK_DEFINE_2(name) \
  Tensor name(const Operand& a, const Operand& b) { return elementwise(kernels::ElementOp::name, a, b); }
#define PULLBACK_ROW(name, arity, ...) PULLBACK_DEFINE_##arity(name)
PULLBACK_ELEMENTWISE_OPS(PULLBACK_ROW)
#undef PULLBACK_ROW
#undef PULLBACK_DEFINE_1
#undef PULLBACK_DEFINE_2

Tensor operator-(const Tensor& x) { return negative(x); }
Tensor operator+(const Operand& a, const Operand& b) { return add(a, b); }
Tensor operator-(const Operand& a, const Operand& b) { return subtract(a, b); }
Tensor operator*(const Operand& a, const Operand& b) { return multiply(a, b); }
Tensor operator/(const Operand& a, const Operand& b) { return divide(a, b); }
Tensor operator%(const Operand& a, const Operand& b) { return remainder(a, b); }
Tensor operator<(const Operand& a, const Operand& b) { return less(a, b); }
Tensor operator<=(const Operand& a, const Operand& b) { return less_equal(a, b); }
Tensor operator==(const Operand& a, const Operand& b) { return equal(a, b); }

Tensor operator!(const Tensor& x) { return require_bool("not", x) == false; }

Tensor operator&(const Tensor& a, const Tensor& b) {
  common_shape("and", {require_bool("and", a), require_bool("and", b)});
  return minimum(a, b);
}

Tensor operator|(const Tensor& a, const Tensor& b) {
  common_shape("or", {require_bool("or", a), require_bool("or", b)});
  return maximum(a, b);
}

Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
  Inputs all = paired("where", a, b);
  all.insert(all.begin(), require_bool("where", condition));
  return apply({Op::where, common_shape("where", all), all[1].dtype(), std::move(all)});
}

Tensor cast(const Tensor& x, DType dtype) {
  return x.dtype() == dtype ? reshape(x, x.shape()) : apply({Op::cast, x.shape(), dtype, {x}});
}

Tensor stop_gradient(const Tensor& x) {
  const Node& node = x.node();
  const bool is_constant = !node.tracked && !node.severed && node.attributes.variable == nullptr;
  return is_constant ? x : apply({Op::stop_gradient, x.shape(), x.dtype(), {x}});
}

void check_finite(const Tensor& x, std::string what) {
  if (is_float(x.dtype())) apply({Op::check_finite, {0}, DType::boolean, {x}, {.label = std::move(what)}});
}

}  // namespace pullback
