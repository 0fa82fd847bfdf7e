#include <pullback/engine/graph/lower.h>
#include <pullback/kernels/error.h>

namespace pullback {
namespace {

using kernels::Axis;
using kernels::Indexed;
using kernels::Layout;
using kernels::Map;
using kernels::Term;

static_assert(Shape::kMaxRank <= Map::kMaxRank);

Axis dense_axis(const Shape& shape, int axis) { return {shape[axis], shape.count(axis + 1, shape.rank())}; }

Layout broadcast_layout(const Shape& from, const Shape& to) {
  if (from == to) return Layout::dense(to.count());
  std::vector<Axis> axes;
  for (int axis = 0, own = from.rank() - to.rank(); axis < to.rank(); ++axis, ++own) {
    axes.push_back(own >= 0 && from[own] == to[axis] ? dense_axis(from, own) : Axis{to[axis], 0});
  }
  return Layout(axes);
}

kernels::AxisView view_along(const Shape& shape, int axis, int end_axis) {
  return {shape.count(0, axis), shape.count(axis, end_axis), shape.count(end_axis, shape.rank())};
}

Term literal(const Node& full) {
  return {.kind = Term::Kind::literal, .dtype = full.dtype, .bits = full.attributes.bits};
}

/// The map that broadcasts the node's inputs to its shape, and then applies `last` to them if there is one.
Lowered pointwise(const Node& node, std::optional<Term> last) {
  Map map{.count = node.shape.count()};
  std::vector<Lowered::Input> inputs;
  map.terms.reserve(node.inputs.size() + 1);
  for (const Tensor& input : node.inputs) {
    const Node& source = input.node();
    if (last) last->operands[map.terms.size()] = static_cast<int>(map.terms.size());
    if (source.op == Op::full) {
      map.terms.push_back(literal(source));
    } else {
      map.terms.push_back({.kind = Term::Kind::load,
                           .dtype = source.dtype,
                           .input = map.inputs++,
                           .layout = broadcast_layout(source.shape, node.shape)});
      inputs.push_back({&source});
    }
  }
  if (last) map.terms.push_back(*last);
  map.stores = {static_cast<int>(map.terms.size()) - 1};
  return {std::move(map), std::move(inputs)};
}

/// Transposes and slices are copies through a layout.
Lowered strided_copy(const Node& node) {
  const Node& source = node.inputs[0].node();
  const Attributes& attributes = node.attributes;
  std::vector<Axis> axes;
  for (int axis = 0; axis < node.shape.rank(); ++axis) {
    const int from = node.op == Op::transpose ? attributes.order[axis] : axis;
    axes.push_back({node.shape[axis], dense_axis(source.shape, from).stride});
  }
  const int64_t count = node.shape.count();
  const int64_t offset =
      node.op == Op::slice && count > 0 ? attributes.start * axes[attributes.axis].stride : 0;
  return {kernels::copy_kernel(node.dtype, count, Layout(axes)), {{&source, offset}}};
}

kernels::Kernel whole_array_kernel(const Node& node) {
  const Attributes& attributes = node.attributes;
  const Shape& shape = node.shape;
  const Shape& first = node.inputs[0].shape();
  const int axis = attributes.axis;
  const auto indexed = [&](Indexed::Kind kind, const Shape& array) {
    const Tensor& indices = node.inputs[1];
    return Indexed{kind, node.dtype, indices.dtype(), view_along(array, axis, axis + 1), indices.count()};
  };
  switch (node.op) {
    case Op::matmul:
      return kernels::Gemm{.dtype = node.dtype,
                           .batch = shape.count(0, shape.rank() - 2),
                           .m = shape[-2],
                           .n = shape[-1],
                           .k = first[attributes.transpose_a ? -2 : -1],
                           .transpose_a = attributes.transpose_a,
                           .transpose_b = attributes.transpose_b,
                           .precision = attributes.precision};
    case Op::cholesky: return kernels::Cholesky{node.dtype, shape.count(0, shape.rank() - 2), shape[-1]};
    case Op::solve_triangular:
      return kernels::SolveTriangular{node.dtype, shape.count(0, shape.rank() - 2), shape[-2], shape[-1],
                                      attributes.transpose_a};
    case Op::sum:
    case Op::max:
      return kernels::Reduce{node.op == Op::sum ? kernels::Reduce::Kind::sum : kernels::Reduce::Kind::max,
                             node.dtype, view_along(first, axis, attributes.end_axis)};
    case Op::concatenate: {
      kernels::Concatenate kernel{.rows = shape.count(0, axis)};
      for (const Tensor& part : node.inputs) {
        kernel.row_bytes.push_back(part.shape().count(axis, shape.rank()) * size_of(node.dtype));
      }
      return kernel;
    }
    case Op::take: return indexed(Indexed::Kind::take, first);
    case Op::scatter_add: return indexed(Indexed::Kind::scatter_add, shape);
    case Op::put: return indexed(Indexed::Kind::put, shape);
    case Op::scan:
      return kernels::Scan{node.dtype, shape[0], shape.count(1, shape.rank()), attributes.reverse};
    case Op::uniform: return kernels::Random{kernels::Random::Kind::uniform, node.dtype, shape.count()};
    case Op::permutation:
      return kernels::Random{kernels::Random::Kind::permutation, node.dtype, shape.count()};
    case Op::check_finite: return kernels::CheckFinite{node.inputs[0].dtype(), first.count()};
    case Op::external: return *attributes.external;
    default: fail(name_of(node.op), " has no kernel");
  }
}

}  // namespace

Lowered lower(const Node& node) {
  if (is_elementwise(node.op)) {
    return pointwise(node, Term{Term::Kind::formula, node.dtype, static_cast<kernels::ElementOp>(node.op)});
  }
  switch (node.op) {
    case Op::full: return pointwise(node, literal(node));
    case Op::cast: return pointwise(node, Term{Term::Kind::cast, node.dtype});
    case Op::where: return pointwise(node, Term{Term::Kind::where, node.dtype});
    case Op::broadcast_to: return pointwise(node, std::nullopt);
    case Op::transpose:
    case Op::slice: return strided_copy(node);
    default: break;
  }
  Lowered lowered{whole_array_kernel(node), {}};
  for (const Tensor& input : node.inputs) lowered.inputs.push_back({&input.node()});
  return lowered;
}

}  // namespace pullback
