#include <algorithm>
#include <utility>

#include <pullback/engine/custom_op.h>
#include <pullback/engine/graph/trace.h>
#include <pullback/engine/graph/traced_function.h>
#include <pullback/engine/ops.h>
#include <pullback/kernels/error.h>

namespace pullback {
namespace {

Tensor in_type(const Tensor& x, DType floats) {
  return x.dtype() == DType::float32 && floats != DType::float32 ? cast(x, floats) : x;
}

/// One that is filled with a number stays so, because kernels take that as a literal.
Tensor moved(const Tensor& constant, Device device) {
  if (constant.device() == device) return constant;
  const Node& node = constant.node();
  return node.op == Op::full ? apply({node.op, node.shape, node.dtype, {}, node.attributes, device})
                             : constant.to(device);
}

}  // namespace

TracedFunction::TracedFunction(const Function& function, const std::vector<Shape>& arguments, Device device)
    : arguments_(arguments.size()) {
  Generator generator(0);
  std::vector<Tensor> results;
  const Tape tape = [&] {
    Trace trace;
    std::vector<Tensor> placeholders;
    for (const Shape& shape : arguments) placeholders.push_back(trace.argument(zeros(shape)));
    results = function(placeholders, generator);
    trace.note_captures(results);
    return trace.finish();
  }();

  std::unordered_map<const Node*, size_t> numbers;
  const auto number = [&](const Tensor& x) {
    const auto [entry, is_new] = numbers.emplace(&x.node(), constants_.size());
    if (is_new) constants_.push_back(x.node().buffer != nullptr ? moved(x, device) : Tensor());
    return entry->second;
  };
  const auto known = [&](const Tensor& x) {
    if (!numbers.contains(&x.node())) x.node().data();  // It throws for one that was kept from another trace.
    return number(x);
  };
  for (const Tensor& argument : tape.arguments) number(argument);
  for (const Tape::Binding& binding : tape.bindings) number(binding.initial);
  for (const Tensor& traced : tape.nodes) {
    if (numbers.contains(&traced.node())) continue;
    if (const Node& node = traced.node();
        node.op == Op::leaf && node.inputs.size() == 1 && node.inputs[0].tracked())
      fail("requires_grad() would cut the gradient's path; give grad the tensor as it is");
    Instruction instruction{traced.node(), {}, 0, false};
    for (const Tensor& input : std::exchange(instruction.node.inputs, {})) {
      instruction.inputs.push_back(known(input));
      instruction.is_unrecorded |= input.tracked() && !traced.tracked();
    }
    instruction.is_unrecorded &= is_float(traced.dtype()) && traced.node().op != Op::stop_gradient;
    instruction.node.tracked = false;
    instruction.node.attributes.variable = nullptr;
    instruction.result = number(traced);
    instructions_.push_back(std::move(instruction));
  }
  for (const auto& [variable, initial, latest] : tape.bindings) {
    if (variable.is(generator.state())) {
      stream_.emplace(number(initial), number(latest));
    } else if (latest.handle() == initial.handle()) {
      if (!device.is_host())
        fail("it reads a Variable, which works only on the CPU; on ", device, ", keep that in its state");
      variables_.emplace_back(number(initial), variable);
    } else {
      fail(
          "it assigns a Variable, but must keep all that changes in its results, and draw only from the "
          "generator that it is given");
    }
  }
  for (const Tensor& result : results) {
    results_.push_back(known(result));
    result_shapes_.push_back(result.shape());
  }
}

std::vector<Variable> TracedFunction::variables() const {
  std::vector<Variable> all;
  for (const auto& [number, variable] : variables_) all.push_back(variable);
  return all;
}

const Node* TracedFunction::first_to_lose_rows(int64_t rows) const {
  std::vector<bool> is_used(constants_.size()), follows_arguments(constants_.size());
  for (const size_t result : results_) is_used[result] = true;
  for (size_t at = instructions_.size(); at-- > 0;) {
    for (const size_t input : instructions_[at].inputs)
      is_used[input] = is_used[input] || is_used[instructions_[at].result];
  }
  std::fill_n(follows_arguments.begin(), arguments_, true);
  for (const auto& [node, inputs, result, is_unrecorded] : instructions_) {
    follows_arguments[result] =
        std::ranges::any_of(inputs, [&](size_t input) -> bool { return follows_arguments[input]; });
    if (is_used[result] && follows_arguments[result] && node.shape.count() % rows != 0) return &node;
  }
  return nullptr;
}

Tensor TracedFunction::run(const Instruction& instruction, std::vector<Tensor> inputs, DType floats) {
  const NoGrad constants(instruction.is_unrecorded || NoGrad::active());
  Node node = instruction.node;
  const Attributes& how = node.attributes;
  if (node.dtype == DType::float32 && node.op != Op::uniform) node.dtype = floats;  // Draws stay the same.
  switch (node.op) {
    case Op::cast: return cast(inputs[0], node.dtype);
    case Op::slice: return slice(inputs[0], how.axis, how.start, how.start + node.shape[how.axis]);
    case Op::matmul: return matmul(inputs[0], inputs[1], {how.transpose_a, how.transpose_b}, how.precision);
    case Op::external: return CustomOp(*how.definition)(inputs);
    default: node.inputs = std::move(inputs); return in_type(apply(std::move(node)), floats);
  }
}

std::vector<Tensor> TracedFunction::operator()(const std::vector<Tensor>& arguments,
                                               const Generator& generator, DType floats) const {
  std::vector<Tensor> values = constants_;
  for (Tensor& value : values) value = value.defined() ? in_type(value, floats) : value;
  std::ranges::copy(arguments, values.begin());
  for (const auto& [number, variable] : variables_) values[number] = in_type(variable.read(), floats);
  if (stream_) values[stream_->first] = generator.state();
  const auto gathered = [&](const std::vector<size_t>& numbers) {
    std::vector<Tensor> some;
    for (const size_t number : numbers) some.push_back(values[number]);
    return some;
  };
  for (const Instruction& instruction : instructions_)
    values[instruction.result] = run(instruction, gathered(instruction.inputs), floats);
  if (stream_) generator.state().assign(values[stream_->second]);
  return gathered(results_);
}

}  // namespace pullback
