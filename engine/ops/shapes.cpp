#include <algorithm>

#include <pullback/engine/ops/rules.h>

namespace pullback {

Tensor reshape(const Tensor& x, const Shape& shape) {
  Shape target = shape;
  const auto* const open = std::ranges::find(shape, Shape::kInferred);
  if (open != shape.end() && shape.count() < 0) {
    target = shape.with(static_cast<int>(open - shape.begin()), x.count() / -shape.count());
  }
  if (target.count() != x.count() || rules::is_open(target)) {
    fail("reshape: ", describe(x), " does not fit shape ", shape);
  }
  // Even an op that changes nothing gives a tracked tensor of its own, or a gradient with respect to its
  // result would take in the other uses of its input.
  return target == x.shape() && !x.tracked() ? x : apply({Op::reshape, target, x.dtype(), {x}});
}

Tensor squeeze(const Tensor& x, int axis) {
  const int at = x.shape().resolve(axis, "squeeze");
  if (x.shape()[at] != 1) fail("squeeze: axis ", axis, " of ", describe(x), " does not have extent 1");
  return reshape(x, x.shape().replacing(at, at + 1, {}));
}

Tensor expand_dims(const Tensor& x, int axis) {
  if (axis < -x.rank() - 1 || axis > x.rank())
    fail("expand_dims: ", describe(x), " cannot gain an axis at ", axis);
  const int at = axis < 0 ? axis + x.rank() + 1 : axis;
  return reshape(x, x.shape().replacing(at, at, {1}));
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  if (rules::broadcast(x.shape(), shape) != shape || rules::is_open(shape)) {
    fail("broadcast_to: ", describe(x), " does not stretch to ", shape);
  }
  return x.count() == shape.count() ? reshape(x, shape) : apply({Op::broadcast_to, shape, x.dtype(), {x}});
}

Tensor transpose(const Tensor& x, const Axes& order) {
  std::vector<int> axes = rules::resolve("transpose", order, x.shape());
  if (!order.listed) std::ranges::reverse(axes);
  if (std::ssize(axes) != x.rank())
    fail("transpose: ", describe(x), " needs ", x.rank(), " axes, but got ", axes.size());
  if (std::ranges::is_sorted(axes)) return reshape(x, x.shape());
  Attributes attributes;
  std::vector<int64_t> extents;
  for (const int axis : axes) {
    attributes.order[extents.size()] = static_cast<std::int8_t>(axis);
    extents.push_back(x.shape()[axis]);
  }
  return apply({Op::transpose, Shape(extents), x.dtype(), {x}, attributes});
}

Tensor slice(const Tensor& x, int axis, int64_t start, int64_t stop) {
  const int at = x.shape().resolve(axis, "slice");
  const int64_t length = x.shape()[at];
  const auto clamped = [=](int64_t bound) {
    return std::clamp<int64_t>(bound < 0 ? bound + length : bound, 0, length);
  };
  const int64_t first = clamped(start), kept = std::max<int64_t>(clamped(stop) - first, 0);
  if (kept == length) return reshape(x, x.shape());
  // A plan then never joins what is only taken apart again.
  if (const Node& node = x.node();
      node.op == Op::concatenate && node.attributes.axis == at && node.buffer == nullptr && !node.tracked) {
    int64_t offset = 0;
    for (const Tensor& part : node.inputs) {
      if (offset == first && part.shape()[at] == kept && !part.tracked() && !part.node().severed) return part;
      offset += part.shape()[at];
    }
  }
  return apply({Op::slice, x.shape().with(at, kept), x.dtype(), {x}, {.axis = at, .start = first}});
}

Tensor concatenate(const std::vector<Tensor>& parts, int axis) {
  if (parts.empty()) fail("concatenate: there is nothing to join");
  const Tensor& first = parts[0];
  const int at = first.shape().resolve(axis, "concatenate");
  int64_t length = 0;
  for (const Tensor& part : parts) {
    rules::require_same_dtype("concatenate", first, part);
    if (part.rank() != first.rank() || part.shape().with(at, 0) != first.shape().with(at, 0)) {
      rules::mismatch("concatenate", first, part, text("differ outside axis ", axis));
    }
    length += part.shape()[at];
  }
  if (parts.size() == 1) return reshape(first, first.shape());
  return apply({Op::concatenate, first.shape().with(at, length), first.dtype(), parts, {.axis = at}});
}

Tensor stack(const std::vector<Tensor>& parts, int axis) {
  if (parts.empty()) fail("stack: there is nothing to join");
  std::vector<Tensor> expanded;
  for (const Tensor& part : parts) {
    rules::require_same_dtype("stack", parts[0], part);
    if (part.shape() != parts[0].shape()) rules::mismatch("stack", parts[0], part, "differ in shape");
    expanded.push_back(expand_dims(part, axis));
  }
  return concatenate(expanded, axis);
}

}  // namespace pullback
