#include <algorithm>
#include <numeric>
#include <unordered_map>

#include <pullback/engine/frozen/freeze.h>
#include <pullback/engine/graph/trace.h>
#include <pullback/engine/ops.h>

namespace pullback {
namespace {

using kernels::ElementOp;

/// Lowers the nodes of a tape to those of a frozen graph.
class Freezer {
 public:
  using Kind = FrozenNode::Kind;

  explicit Freezer(const Tensors& named) {
    for (const auto& [name, value] : named) names_[value.node().buffer.get()] = {name, value.shape()};
  }

  FrozenGraph freeze(const Tape& tape, const std::vector<Tensor>& results) {
    if (!tape.bindings.empty())
      fail<InputError>("a frozen function can neither use a Variable nor draw random numbers");
    for (const Tensor& argument : tape.arguments)
      positions_[&argument.node()] = add({Kind::input, {}, {argument.count()}});
    for (const Tensor& traced : needed(tape, results))
      positions_[&traced.node()] = exact(traced.node(), lower(traced.node()));
    for (const Tensor& result : results) add({Kind::output, {position_of(result)}});
    return FrozenGraph(std::move(nodes_));
  }

 private:
  static std::vector<Tensor> needed(const Tape& tape, const std::vector<Tensor>& results) {
    std::unordered_set<const Node*> used;
    for (const Tensor& result : results) used.insert(&result.node());
    std::vector<Tensor> kept;
    for (size_t i = tape.nodes.size(); i-- > 0;) {
      const Node& node = tape.nodes[i].node();
      const bool is_used = used.contains(&node) && node.shape.count() > 0 && !node.inputs.empty();
      if (!is_used && (node.op != Op::check_finite || node.inputs[0].count() == 0)) continue;
      for (const Tensor& input : node.inputs) used.insert(&input.node());
      kept.push_back(tape.nodes[i]);
    }
    std::ranges::reverse(kept);
    return kept;
  }

  int64_t add(FrozenNode node) {
    nodes_.push_back(std::move(node));
    return std::ssize(nodes_) - 1;
  }

  int64_t add(ElementOp op, std::vector<int64_t> operands) {
    return add({.kind = Kind::elementwise, .operands = std::move(operands), .op = op});
  }

  int64_t add_constant(const Tensor& value) {
    const auto named = names_.find(value.node().buffer.get());
    const auto& [name, shape] =
        named != names_.end() ? named->second
                              : std::pair(std::string(FrozenGraph::kUnnamed) + std::to_string(nodes_.size()),
                                          Shape{value.count()});
    if (name.find('\n') != std::string::npos) fail<InputError>("a weight's name cannot hold a line break");
    return add({.kind = Kind::constant,
                .attributes = {shape.begin(), shape.end()},
                .name = name,
                .values = cast(value, DType::float32).to_vector<float>()});
  }

  int64_t position_of(const Tensor& x) {
    const Node& node = x.node();
    if (node.buffer == nullptr) return positions_.at(&node);
    const auto [entry, is_new] = constants_.try_emplace(node.buffer);
    return is_new ? entry->second = add_constant(x) : entry->second;
  }

  int64_t view(const Tensor& x, int64_t first, const Shape& shape,
               const std::function<int64_t(int)>& stride) {
    FrozenNode node{Kind::view, {position_of(x)}, {first}};
    for (int axis = 0; axis < shape.rank(); ++axis)
      node.attributes.insert(node.attributes.end(), {shape[axis], stride(axis)});
    return add(std::move(node));
  }

  static int64_t stride_of(const Tensor& x, int axis) { return x.shape().count(axis + 1, x.rank()); }

  int64_t stretched(const Tensor& x, const Shape& shape) {
    if (x.count() == shape.count()) return position_of(x);
    return view(x, 0, shape, [&](int axis) -> int64_t {
      const int own = axis - (shape.rank() - x.rank());
      return own < 0 || x.shape()[own] == 1 ? 0 : stride_of(x, own);
    });
  }

  int64_t transposed(const Tensor& x, std::span<const std::int8_t> order) {
    Shape shape = x.shape();
    for (int axis = 0; axis < x.rank(); ++axis) shape = shape.with(axis, x.shape()[order[axis]]);
    return view(x, 0, shape, [&](int axis) { return stride_of(x, order[axis]); });
  }

  int64_t matrices(const Tensor& x, bool is_transposed) {
    if (!is_transposed) return position_of(x);
    std::vector<std::int8_t> order(x.rank());
    std::iota(order.begin(), order.end(), 0);
    std::swap(order.back(), order[x.rank() - 2]);
    if (x.node().buffer == nullptr) return transposed(x, order);
    return position_of(transpose(x, std::vector<int>(order.begin(), order.end())));
  }

  /// A constant that is stretched only along its leading axes simply repeats.
  std::vector<int64_t> broadcast_operands(const Node& node) {
    std::vector<int64_t> operands;
    for (const Tensor& x : node.inputs) {
      const auto* const first = std::ranges::find_if(x.shape(), [](int64_t extent) { return extent != 1; });
      const bool repeats = x.node().buffer != nullptr &&
                           std::equal(first, x.shape().end(), node.shape.end() - (x.shape().end() - first));
      operands.push_back(repeats ? position_of(x) : stretched(x, node.shape));
    }
    return operands;
  }

  int64_t lower_cast(const Node& node) {
    const int64_t x = position_of(node.inputs[0]);
    const bool is_cut = is_integer(node.dtype) && is_float(node.inputs[0].dtype());
    if (!is_cut && node.dtype != DType::boolean) return x;
    const int64_t zero = position_of(tensor(0.0F));
    if (!is_cut) return add(ElementOp::equal, {add(ElementOp::equal, {x, zero}), zero});
    const int64_t whole = add(ElementOp::floor, {add(ElementOp::abs, {x})});
    return add({Kind::where, {add(ElementOp::less, {x, zero}), add(ElementOp::negative, {whole}), whole}});
  }

  /// Integers are held in floats, so one that has grown past them must give no action instead of another.
  int64_t exact(const Node& node, int64_t position) {
    if (node.dtype == DType::float64)
      fail<InputError>("the op ", node.name(), " in float64 cannot be saved or exported");
    const bool may_grow = node.op == Op::cast || node.op == Op::sum || node.op == Op::add ||
                          node.op == Op::subtract || node.op == Op::multiply;
    if (is_integer(node.dtype) && may_grow)
      add({Kind::check_finite, {add(ElementOp::multiply, {position, position_of(overflows_from_2_to_24_)})}});
    return position;
  }

  int64_t lower(const Node& node) {
    const Tensor& x = node.inputs[0];
    if (x.count() == 0 && node.op != Op::concatenate)
      return position_of(zeros(node.shape));  // A sum of nothing
    const Attributes& how = node.attributes;
    if (is_elementwise(node.op)) return add(static_cast<ElementOp>(node.op), broadcast_operands(node));
    if (is_view(node.op)) return position_of(x);
    switch (node.op) {
      case Op::cast: return lower_cast(node);
      case Op::where: return add({Kind::where, broadcast_operands(node)});
      case Op::check_finite: return add({Kind::check_finite, {position_of(x)}});
      case Op::broadcast_to: return stretched(x, node.shape);
      case Op::transpose: return transposed(x, how.order);
      case Op::slice:
        return view(x, how.start * stride_of(x, how.axis), node.shape,
                    [&](int axis) { return stride_of(x, axis); });
      case Op::concatenate: {
        FrozenNode joined{Kind::concatenate, {}, {node.shape.count(0, how.axis)}};
        for (const Tensor& part : node.inputs) {
          if (part.count() > 0) joined.operands.push_back(position_of(part));
        }
        return add(std::move(joined));
      }
      case Op::matmul:
        return add({Kind::matmul,
                    {matrices(x, how.transpose_a), matrices(node.inputs[1], how.transpose_b)},
                    {x.shape()[how.transpose_a ? -2 : -1], node.shape[-1]}});
      case Op::sum:
      case Op::max:
        return add({node.op == Op::sum ? Kind::sum : Kind::max,
                    {position_of(x)},
                    {x.shape().count(how.axis, how.end_axis), stride_of(x, how.end_axis - 1)}});
      case Op::take:
        return add({Kind::take,
                    {position_of(x), position_of(node.inputs[1])},
                    {x.shape()[how.axis], stride_of(x, how.axis)}});
      default: fail<InputError>("the op ", node.name(), " cannot be saved or exported");
    }
  }

  std::unordered_map<const Buffer*, std::pair<std::string, Shape>> names_;
  std::unordered_map<std::shared_ptr<Buffer>, int64_t> constants_;
  std::unordered_map<const Node*, int64_t> positions_;
  std::vector<FrozenNode> nodes_;
  Tensor overflows_from_2_to_24_ = tensor(0x1p104F);
};

}  // namespace

FrozenGraph freeze(const std::function<std::vector<Tensor>(const std::vector<Tensor>&)>& function,
                   const std::vector<Shape>& inputs, const Tensors& named) {
  if (Trace::current() != nullptr) fail("a compiled function cannot take a snapshot of a policy");
  std::vector<Tensor> tensors;
  for (const Shape& shape : inputs) tensors.push_back(zeros(shape));
  const Tape tape = [&] {
    Trace trace;
    for (Tensor& example : tensors) example = trace.argument(example);
    tensors = function(tensors);
    return trace.finish();
  }();
  return Freezer(named).freeze(tape, tensors);
}

}  // namespace pullback
