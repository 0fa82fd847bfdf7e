#include <algorithm>
#include <cmath>

#include <pullback/autodiff/explain/causes.h>
#include <pullback/autodiff/rules.h>
#include <pullback/engine/graph/diagnose.h>

namespace pullback::flow {
namespace {

using Cause = Explanation::Cause;

int64_t count_of(const Tensor& x, double value) { return std::ranges::count(values_of(x), value); }
bool is_zero(const Tensor& x) { return count_of(x, 0) == x.count(); }

/// Units lie along the last axis.
int64_t units_of(const Tensor& x) { return x.rank() == 0 ? 1 : x.shape()[-1]; }

int64_t dead_units(const Tensor& x) {
  const std::vector<double> values = values_of(x);
  std::vector<bool> alive(units_of(x));
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] != 0) alive[i % alive.size()] = true;
  }
  return std::ranges::count(alive, false);
}

int64_t saturated_values(const Tensor& x) {
  return std::ranges::count_if(values_of(x), [](double y) { return std::abs(y) > 0.99; });
}

Diagnosis dead_relu(const Graph& graph, size_t at) {
  const Tensor& y = graph[at].result;
  return {Cause::dead_relu,
          text(dead_units(y), " of the ", units_of(y), " units of ", graph.locate(at),
               " are dead: they give 0 for every row, and pass no gradient."),
          at};
}

Diagnosis saturated_tanh(const Graph& graph, size_t at) {
  const Tensor& y = graph[at].result;
  return {Cause::saturated_tanh,
          text(graph.locate(at), " is saturated: ", saturated_values(y), " of its ", y.count(),
               " values are beyond 0.99 in size, where its slope is under 0.02."),
          at};
}

/// A softmax takes exp(x - peak), which is 1 for the likeliest class. Here it is 0 for any other.
bool is_one_class_softmax(const Tensor& weights) {
  if (weights.node().op != Op::exp) return false;
  const Node& shifted = weights.node().inputs[0].node();
  if (shifted.op != Op::subtract || shifted.inputs[1].node().op != Op::where) return false;
  const int64_t rows = shifted.inputs[1].count();
  return count_of(weights, 1) == rows && count_of(weights, 0) == weights.count() - rows;
}

/// Follows a tensor of zeros back to the first that was.
const Tensor& first_zeros(const Tensor& zeros) {
  const auto is_zero_float = [](const Tensor& x) { return is_float(x.dtype()) && is_zero(x); };
  for (const Tensor* origin = &zeros;;) {
    const Inputs& inputs = origin->node().inputs;
    const auto earlier = std::ranges::find_if(inputs, is_zero_float);
    if (earlier == inputs.end() || origin->node().op == Op::relu) return *origin;
    origin = &*earlier;
  }
}

Diagnosis zero_factor(const Graph& graph, size_t at, const Tensor& factor) {
  const Tensor& origin = first_zeros(factor);
  const std::optional<size_t> source = graph.find(origin);
  if (source && origin.node().op == Op::relu) return dead_relu(graph, *source);
  const bool is_computed = source && origin.node().op != Op::full;
  return {Cause::zero_factor,
          text(graph.locate(at), " multiplies the gradient by zeros, which come from ",
               is_computed ? graph.locate(*source) : "a constant " + describe(origin), '.'),
          at};
}

/// A gradient reaches this vertex, but its input ends up with none.
Diagnosis diagnose_edge(const Graph& graph, size_t at, size_t input, const Tensor& cotangent) {
  const Tensor& y = graph[at].result;
  const Node& node = y.node();
  for (const Tensor& candidate : {y, node.inputs[input]}) {
    if (!is_one_class_softmax(candidate)) continue;
    const size_t place = graph.find(candidate).value();
    return {
        Cause::one_class_softmax,
        text("The softmax at ", graph.locate(place), " has only one class along its axis, or gives all its ",
             "probability to one, so no logit changes it."),
        place};
  }
  if (!is_zero(VectorJacobianRule(y, cotangent).for_input(input))) {
    const size_t place = graph.find(node.inputs[input]).value();
    return {Cause::cancelled,
            text("The gradients that meet at ", graph.locate(place),
                 " cancel exactly: this is a stationary point, ", "or a value is compared with itself."),
            place};
  }
  switch (node.op) {
    case Op::relu:
      if (is_zero(y)) return dead_relu(graph, at);
      return {Cause::dead_relu,
              text(graph.locate(at), " gives 0 wherever a gradient reaches it, and passes none on."), at};
    case Op::tanh: return saturated_tanh(graph, at);
    case Op::maximum:
    case Op::minimum:
      return {Cause::clipped,
              text(graph.locate(at),
                   " is fully clipped: wherever a gradient reaches it, it takes its other operand."),
              at};
    case Op::where:
      return {Cause::masked,
              text("The condition of ", graph.locate(at),
                   " chooses its other branch wherever a gradient reaches it."),
              at};
    case Op::multiply:
    case Op::matmul:
    case Op::divide:
      if (is_zero(node.inputs[1 - input])) return zero_factor(graph, at, node.inputs[1 - input]);
      [[fallthrough]];
    default:
      return {Cause::flat,
              text("A gradient reaches ", graph.locate(at), ", which passes none of it on at these inputs."),
              at};
  }
}

}  // namespace

Diagnosis diagnose_cut(const Graph& graph, size_t at) {
  const std::string place = graph.locate(at);
  switch (graph[at].cut) {
    case Cut::no_grad:
      return {Cause::no_grad, text("The path is cut at ", place, ", which ran in a NoGrad scope."), at};
    case Cut::detached_gradient:
      return {Cause::detached_gradient,
              "An inner gradient is a constant, from create_graph = false or a NoGrad scope, so no second "
              "derivative flows through it. That is right only for a first-order method.",
              at};
    case Cut::new_leaf:
      return {Cause::new_leaf,
              text("requires_grad() on a tracked tensor makes a new ", place, ", which forgets its history."),
              at};
    case Cut::discrete:
      return {Cause::discrete,
              text("The path goes through ", place, ", which is discrete and has no derivative."), at};
    default: return {Cause::stop_gradient, text("The path is cut by ", place, '.'), at};
  }
}

std::optional<Diagnosis> diagnose_activation(const Graph& graph, size_t at) {
  constexpr int64_t kFewestRows = 16;  // With fewer, a healthy unit may be off for all of them.
  const auto is_most = [](int64_t part, int64_t whole) { return 4 * part >= 3 * whole; };
  const Tensor& y = graph[at].result;
  if (y.count() == 0) return std::nullopt;
  if (y.node().op == Op::relu && y.count() >= kFewestRows * units_of(y) &&
      is_most(dead_units(y), units_of(y)))
    return dead_relu(graph, at);
  if (y.node().op == Op::tanh && is_most(saturated_values(y), y.count())) return saturated_tanh(graph, at);
  return std::nullopt;
}

Diagnosis diagnose_zero(const Graph& graph, const std::vector<int>& orders,
                        const std::vector<Tensor>& cotangents) {
  const NoGrad constants;
  // The term's own cotangent is 1 and the weight's is 0, so somewhere between them it vanishes.
  for (size_t at = 0; at < graph.size(); ++at) {
    if (orders[at] == 0 || !cotangents[at].defined() || is_zero(cotangents[at])) continue;
    const Inputs& inputs = graph[at].result.node().inputs;
    for (size_t input = 0; input < inputs.size(); ++input) {
      const std::optional<size_t> source = graph.find(inputs[input]);
      if (source && orders[*source] > 0) return diagnose_edge(graph, at, input, cotangents[at]);
    }
  }
  fail("explain: a zero gradient has no cause");
}

}  // namespace pullback::flow
