#include <algorithm>
#include <cmath>
#include <limits>

#include <pullback/autodiff/check/probe.h>
#include <pullback/autodiff/grad.h>
#include <pullback/engine/compile.h>
#include <pullback/engine/graph/diagnose.h>
#include <pullback/engine/ops.h>

namespace pullback::check {
namespace {

void append(Flat& flat, const Tensor& x) { std::ranges::copy(values_of(x), std::back_inserter(flat)); }

/// Each value is rounded by up to an epsilon of itself, and its cotangent says how far that moves the height.
double rounding_noise(const std::vector<Tensor>& nodes, const std::vector<Tensor>& cotangents) {
  // For long sums, and functions that are off by a few units in the last place.
  constexpr double kMargin = 32;
  long double squares = 0;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const double epsilon = nodes[i].dtype() == DType::float32 ? std::numeric_limits<float>::epsilon()
                                                              : std::numeric_limits<double>::epsilon();
    const Flat values = values_of(nodes[i]), weights = values_of(cotangents[i]);
    for (size_t j = 0; j < values.size(); ++j) {
      if (const long double effect = epsilon * values[j] * weights[j]; std::isfinite(effect))
        squares += effect * effect;
    }
  }
  return kMargin * static_cast<double>(std::sqrt(squares));
}

}  // namespace

bool same_values(const Tensor& a, const Tensor& b) {
  return std::ranges::equal(values_of(a), values_of(b),
                            [](double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); });
}

Shape Part::index_of(size_t position) const {
  return unravel(static_cast<int64_t>(position - begin), example.shape());
}

std::string Part::name_of(size_t position) const {
  return example.rank() == 0 ? name : text(name, index_of(position));
}

Probe::Probe(Function f, std::vector<Tensor> inputs, const std::vector<std::string>& names,
             bool hold_constants)
    : f_(std::move(f)), inputs_(std::move(inputs)), hold_constants_(hold_constants) {
  const auto add_part = [&](const std::string& name, const Tensor& example) {
    const size_t begin = parts_.empty() ? 0 : parts_.back().end;
    parts_.push_back({name, stop_gradient(example), begin, begin + example.count()});
  };
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!is_float(inputs_[i].dtype())) continue;
    add_part(names[i], inputs_[i]);
    first_.leaves.push_back(cast(parts_.back().example, DType::float64).requires_grad(names[i]));
  }
  if (parts_.empty()) fail("gradcheck: no input is a float, so there is no derivative to check");
  {
    const Watcher::Scope watching(first_.recording);
    first_.output = call(first_.leaves);
  }
  if (!is_float(first_.output.dtype()))
    fail("gradcheck: the output ", describe(first_.output), " is not a float");
  add_part("cotangent", first_.output);
  has_finite_output_ =
      std::ranges::any_of(values_of(first_.output), [](double y) { return std::isfinite(y); });
}

const Part& Probe::part_at(size_t position) const {
  return *std::ranges::find_if(parts_, [&](const Part& part) { return position < part.end; });
}

Flat Probe::origin() const {
  Flat point;
  for (const Part& part : inputs()) append(point, part.example);
  point.resize(parts_.back().end, 1);
  return point;
}

Tensor Probe::tensor_of(const Flat& flat, const Part& part) const {
  return {flat.data() + part.begin, part.example.shape(), DType::float64, part.example.device()};
}

Tensor Probe::call(const std::vector<Tensor>& leaves) const {
  std::vector<Tensor> arguments = inputs_;
  auto leaf = leaves.begin();
  for (Tensor& argument : arguments) {
    if (is_float(argument.dtype())) argument = *leaf++;
  }
  return f_(arguments);
}

Tensor Probe::height_of(const Tensor& output, const std::vector<Tensor>& leaves, const Query& query) const {
  // Infinities are left out as masks, unless that would leave nothing to check.
  const Tensor checked = has_finite_output_ ? where(abs(output) == HUGE_VAL, 0, output) : output;
  Tensor height = sum(cast(checked, DType::float64) * leaves.back());
  const std::vector<Tensor> inputs(leaves.begin(), leaves.end() - 1);
  for (const Flat& direction : query.directions) {
    const std::vector<Tensor> gradients = grad(height, inputs, {.allow_unused = true});
    height = zeros_like(height);
    for (size_t i = 0; i < inputs.size(); ++i)
      height = height +
               sum(cast(gradients[i], DType::float64) * tensor_of(direction, parts_[i])).to(height.device());
  }
  return height;
}

Run Probe::run(const Query& query, bool fresh) const {
  Run run;
  run.recording.hold_draws(first_.recording);
  if (hold_constants_ && !fresh) run.recording.hold_constants(first_.recording);
  for (const Part& part : parts_) run.leaves.push_back(tensor_of(query.point, part).requires_grad(part.name));
  const Watcher::Scope watching(run.recording);
  run.output = call(run.leaves);
  run.forward_steps = run.recording.steps().size();
  run.height = height_of(run.output, run.leaves, query);
  return run;
}

Gradient Probe::gradient(const Run& run) const {
  std::vector<Tensor> nodes = run.leaves;
  for (const Recording::Step& step : run.recording.steps()) {
    if (step.result.tracked()) nodes.push_back(step.result);
  }
  const std::vector<Tensor> cotangents =
      grad(run.height, nodes, {.create_graph = false, .allow_unused = true});
  Gradient gradient{{}, run.height.item(), rounding_noise(nodes, cotangents)};
  for (size_t i = 0; i < parts_.size(); ++i) append(gradient.values, cotangents[i]);
  return gradient;
}

Tensor Probe::recorded_gradient(Run& run, const Part& part) const {
  const Watcher::Scope watching(run.recording);
  return grad(run.height, run.leaves[&part - parts_.data()], {.allow_unused = true});
}

Flat Probe::compiled_gradient(const Query& query) const {
  std::vector<Tensor> arguments;
  for (const Part& part : parts_)
    arguments.push_back(
        cast(tensor_of(query.point, part), &part == &parts_.back() ? DType::float64 : part.example.dtype()));
  const auto traced = [&](const detail::Plan::Substitute& placeholder) {
    Recording recording;
    recording.hold_draws(first_.recording);
    const Watcher::Scope watching(recording);
    std::vector<Tensor> leaves;
    std::ranges::transform(arguments, std::back_inserter(leaves), placeholder);
    const Tensor height = height_of(call(leaves), leaves, query);
    leaves.pop_back();
    return grad(height, leaves, {.allow_unused = true});
  };
  std::vector<const Tensor*> addresses;
  for (const Tensor& argument : arguments) addresses.push_back(&argument);
  detail::Plan plan(traced, {});
  Flat values;
  for (const Tensor& gradient : plan.run(addresses)) append(values, gradient);
  return values;
}

}  // namespace pullback::check
