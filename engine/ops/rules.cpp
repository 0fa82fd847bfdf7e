#include <algorithm>
#include <numeric>

#include <pullback/engine/ops/rules.h>

namespace pullback::rules {

void mismatch(const char* op, const Tensor& a, const Tensor& b, std::string_view problem) {
  fail(op, ": ", describe(a), " and ", describe(b), ' ', problem);
}

void require_same_dtype(const char* op, const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype()) mismatch(op, a, b, "differ in type; cast() one of them");
}

void require_same_device(const char* op, const Tensor& a, const Tensor& b) {
  if (a.device() != b.device())
    mismatch(op, a, b, text("are on different devices, ", a.device(), " and ", b.device()));
}

void require_domain(const char* op, const Tensor& x, kernels::Domain domain) {
  constexpr const char* kNames[] = {"floats", "numbers", "any type"};
  if (!contains(domain, x.dtype()))
    fail(op, ": needs ", kNames[static_cast<int>(domain)], ", but got ", describe(x));
}

bool is_open(const Shape& shape) { return std::ranges::count(shape, Shape::kInferred) > 0; }

const Shape& require_sized(const char* op, const Shape& shape) {
  if (is_open(shape)) fail(op, ": shape ", shape, " has a negative extent");
  return shape;
}

std::optional<Shape> broadcast(const Shape& a, const Shape& b) {
  if (a.rank() < b.rank()) return broadcast(b, a);
  Shape result = a;
  for (int axis = -b.rank(); axis < 0; ++axis) {
    if (b[axis] == a[axis] || b[axis] == 1) continue;
    if (a[axis] != 1) return std::nullopt;
    result = result.with(axis, b[axis]);
  }
  return result;
}

std::vector<int> resolve(const char* op, const Axes& axes, const Shape& shape) {
  std::vector<int> positions;
  if (!axes.listed) {
    positions.resize(shape.rank());
    std::iota(positions.begin(), positions.end(), 0);
    return positions;
  }
  for (const int axis : *axes.listed) {
    const int position = shape.resolve(axis, op);
    if (std::ranges::count(positions, position) > 0)
      fail(op, ": axis ", axis, " of shape ", shape, " is repeated");
    positions.push_back(position);
  }
  return positions;
}

}  // namespace pullback::rules
