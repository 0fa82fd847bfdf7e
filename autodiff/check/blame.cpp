#include <algorithm>
#include <cmath>
#include <iomanip>

#include <pullback/autodiff/check/blame.h>
#include <pullback/autodiff/rules.h>
#include <pullback/engine/graph/diagnose.h>
#include <pullback/engine/ops.h>
#include <pullback/engine/support/names.h>

namespace pullback::check {
namespace {

/// Which branch each element took. It is empty for an op that has only one.
Flat choices(const Tensor& result) {
  const Node& node = result.node();
  switch (node.op) {
    case Op::relu:
    case Op::abs: return values_of(node.inputs[0] > 0);
    case Op::maximum:
    case Op::minimum: return values_of(node.inputs[0] > node.inputs[1]);
    case Op::max: return values_of(node.inputs[0] == result);
    case Op::floor:
    case Op::floor_divide: return values_of(result);
    case Op::remainder: return values_of(floor_divide(node.inputs[0], node.inputs[1]));
    default: return is_float(node.dtype) ? Flat{} : values_of(result);
  }
}

/// The function's own ops in two runs, side by side, for as long as the runs keep in step.
std::vector<std::pair<Tensor, Tensor>> paired_steps(const Run& a, const Run& b) {
  std::vector<std::pair<Tensor, Tensor>> pairs;
  for (size_t i = 0; i < std::min(a.forward_steps, b.forward_steps); ++i) {
    const Tensor &mine = a.recording.steps()[i].result, &theirs = b.recording.steps()[i].result;
    if (mine.node().op != theirs.node().op || mine.node().inputs.size() != theirs.node().inputs.size()) break;
    pairs.emplace_back(mine, theirs);
  }
  return pairs;
}

/// The first tensor that entered the graph from outside, with different values in two runs.
Tensor first_leak(const Run& run, const Run& moved) {
  for (const auto& [mine, theirs] : paired_steps(run, moved)) {
    for (size_t i = 0; i < mine.node().inputs.size(); ++i) {
      const Tensor& input = mine.node().inputs[i];
      const bool is_argument = input.tracked() && input.node().attributes.variable == nullptr;
      if (!input.node().inputs.empty() || is_argument || !is_float(input.dtype())) continue;
      if (!same_values(input, theirs.node().inputs[i])) return input;
    }
  }
  return same_values(run.output, moved.output) || !run.output.node().inputs.empty() ? Tensor() : run.output;
}

/// The lowest order at which one op disagrees, when it is checked on its own at the values that it was given.
std::optional<int> wrong_order(const Node& node, int highest, double tolerance) {
  const auto alone = [&](const std::vector<Tensor>& xs) {
    Node again{node.op, node.shape, node.dtype, node.inputs, node.attributes, node.device};
    auto x = xs.begin();
    for (Tensor& input : again.inputs) {
      if (input.tracked()) input = cast(*x++, input.dtype());
    }
    return apply(std::move(again));
  };
  std::vector<Tensor> inputs;
  std::ranges::copy_if(node.inputs, std::back_inserter(inputs), &Tensor::tracked);
  const Probe probe(alone, inputs, std::vector<std::string>(inputs.size()), /*hold_constants=*/false);
  Search search(probe, {.tolerance = tolerance});
  for (Query query = search.first_query(); query.order() <= highest; query = search.next_order(query)) {
    if (search.disagreement(Site(probe, query))) return query.order();
  }
  return std::nullopt;
}

/// Whether the op's rule makes something of a cotangent of zeros.
bool ignores_cotangent(const Tensor& result) {
  const Tensor nothing = zeros_like(result);
  VectorJacobianRule rule(result, nothing);
  const Inputs& inputs = result.node().inputs;
  const auto is_something = [](double share) { return std::abs(share) > 0; };
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].tracked() && std::ranges::any_of(values_of(rule.for_input(i)), is_something)) return true;
  }
  return false;
}

struct Culprit {
  std::string op, sentence;
};

std::optional<Culprit> first_wrong_rule(std::span<const Recording::Step> steps, int order, double tolerance) {
  // A function that calls grad itself needs that many more orders of its ops.
  int highest = order;
  for (const Recording::Step& step : steps) highest = std::max(highest, order + step.derivatives);
  for (const Recording::Step& step : steps) {
    const Node& node = step.result.node();
    const auto wrong =
        node.tracked && node.op != Op::leaf ? wrong_order(node, highest, tolerance) : std::nullopt;
    if (!wrong) continue;
    std::vector<std::string> operands;
    std::ranges::transform(node.inputs, std::back_inserter(operands), describe);
    const char* hint = ignores_cotangent(step.result) ? " It does not multiply by the cotangent." : "";
    return Culprit{node.name(), text("The first op whose rule disagrees is ", node.name(), '(',
                                     join(operands), "), at order ", *wrong, '.', hint)};
  }
  return std::nullopt;
}

Culprit find_culprit(const Probe& probe, const Trial& trial, double tolerance) {
  const Run run = probe.run({trial.query.point});
  const auto steps = std::span(run.recording.steps()).first(run.forward_steps);
  if (std::optional<Culprit> rule = first_wrong_rule(steps, trial.query.order(), tolerance)) return *rule;

  const auto instead = [](const std::string& cause) { return "Each op's own rule is right, but " + cause; };
  const auto has = [&](Cut cut) { return std::ranges::count(steps, cut, &Recording::Step::cut) > 0; };
  if (const Tensor leak = first_leak(run, probe.run({trial.moved(1).point})); leak.defined()) {
    return {{},
            instead(text("a ", describe(leak),
                         " changes with the input and has no history. item(), to_vector() and ",
                         "a Variable's assign() all leave the graph: keep to ops, such as stack()."))};
  }
  if (has(Cut::new_leaf)) return {{}, instead("requires_grad() on a tracked tensor forgets its history.")};
  if (!probe.holds_constants() && has(Cut::detached_gradient))
    return {{}, instead("a gradient is taken with create_graph = false.")};
  if (const auto op = op_at_kink(probe, trial)) {
    return {*op, instead(*op +
                         " is at a kink, where its rule is a convention, while the whole function is smooth. "
                         "Choose between smooth formulas with where().")};
  }
  return {{},
          instead(probe.holds_constants() ? "the function depends on its inputs outside the graph."
                                          : "stop_gradient() or NoGrad cuts a path.")};
}

}  // namespace

std::string precisely(double value) { return text(std::setprecision(7), value == 0 ? 0 : value); }

Gradcheck::Failure failure_at(const Probe& probe, int order, size_t position) {
  const Part& part = probe.part_at(position);
  return {order, part.name, part.index_of(position)};
}

Gradcheck::Failure blame_disagreement(const Probe& probe, const Trial& trial, double tolerance) {
  const Part& cotangent = probe.cotangent();
  const std::vector<size_t> moving = support(trial.direction);
  Gradcheck::Failure failure = failure_at(probe, trial.query.order(), moving[0]);
  if (moving.size() > 1) failure.element.reset();

  // Dividing by what is left of the random weights leaves a plain partial derivative.
  double weight = 1;
  std::vector<std::string> variables;
  const auto add_variable = [&](const Flat& direction) {
    const std::vector<size_t> left = support(direction);
    variables.push_back(left.size() == 1 ? probe.part_at(left[0]).name_of(left[0]) : "a random direction");
    if (left.size() == 1) weight *= direction[left[0]];
  };
  std::ranges::for_each(trial.query.directions, add_variable);
  add_variable(trial.direction);
  std::string output = "a random sum of the outputs";
  if (const auto outputs = support(std::span(trial.query.point).subspan(cotangent.begin));
      outputs.size() == 1) {
    const size_t at = cotangent.begin + outputs[0];
    output = probe.has_one_output() ? "the output" : text("output", cotangent.index_of(at));
    if (moving[0] < cotangent.begin) weight *= trial.query.point[at];
  }

  const Culprit culprit = find_culprit(probe, trial, tolerance);
  failure.found = trial.by_rules / weight;
  failure.expected = trial.measured.slope / weight;
  failure.op = culprit.op;
  failure.message =
      text("the derivative of ", output, " by ", join(variables, " and "), " is ", precisely(failure.found),
           " by the rules, but ", precisely(failure.expected), " by differences. ", culprit.sentence);
  return failure;
}

Gradcheck::Failure blame_non_finite(const Probe& probe, Site& site, size_t position) {
  const Part& part = probe.part_at(position);
  const bool is_output = !std::isfinite(site.gradient.height);
  const Tensor spoiled = is_output ? site.run.height : probe.recorded_gradient(site.run, part);
  Gradcheck::Failure failure = failure_at(probe, site.query.order(), position);
  failure.found = is_output ? site.gradient.height : site.gradient.values[position];
  failure.expected = std::nan("");
  failure.op = site.run.recording.non_finite_op(spoiled);
  failure.message = text(is_output ? "the output" : "the derivative by " + part.name_of(position),
                         " is not finite. ", site.run.recording.non_finite_story(spoiled));
  return failure;
}

std::optional<std::string> op_at_kink(const Probe& probe, const Trial& trial) {
  try {
    const Run below = probe.run({trial.moved(-1).point}), above = probe.run({trial.moved(1).point});
    for (const auto& [mine, theirs] : paired_steps(below, above)) {
      if (std::ranges::any_of(mine.node().inputs, &Tensor::tracked) && choices(mine) != choices(theirs))
        return is_float(mine.dtype()) ? mine.node().name() : "a comparison";
    }
  } catch (const NonFiniteError&) {
    return "check_finite";
  }
  return std::nullopt;
}

}  // namespace pullback::check
