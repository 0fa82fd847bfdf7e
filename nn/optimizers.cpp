#include <cmath>

#include <pullback/engine/support/counts.h>
#include <pullback/engine/support/require.h>
#include <pullback/nn/optimizers.h>
#include <pullback/nn/steps.h>

namespace pullback {
namespace {

void require_at_least_zero(const char* name, double value) {
  if (!(value >= 0) || std::isinf(value))
    fail<InputError>("optimiser: ", name, " must be finite and at least 0, but is ", value);
}

void require_decay_rate(const char* name, double value) {
  if (!(value >= 0 && value < 1))
    fail<InputError>("optimiser: ", name, " must be at least 0 and below 1, but is ", value);
}

/// The sum of the squares of a group's gradients, as float64. Each must be finite.
Tensor checked_squares(const Variables& parameters, const Tensors& gradients) {
  Tensor total;
  for (const auto& [name, parameter] : parameters) {
    const Tensor part = sum(square(gradients[name]));
    check_finite(part, text("the squared norm of the gradient of '", name, '\''));
    total = total.defined() ? total + cast(part, DType::float64) : cast(part, DType::float64);
  }
  return total;
}

}  // namespace

Optimizer::Optimizer(Device device) : steps_(zeros({}, DType::int64, device), "steps") {
  state_.add("steps", steps_);
}

void Optimizer::add_group(const Variables& parameters, Schedule lr, double weight_decay, double l2,
                          double max_norm) {
  if (parameters.size() == 0) fail("optimiser: group ", groups_.size(), " has no parameters");
  require_at_least_zero("lr", lr.start);
  require_at_least_zero("lr", lr.end);
  require_at_least_zero("weight_decay", weight_decay);
  require_at_least_zero("l2", l2);
  require_at_least_zero("max_norm", max_norm);
  for (const auto& [name, parameter] : parameters) {
    for (const auto& [earlier_name, earlier] : parameters_) {
      if (earlier.is(parameter))
        fail("optimiser: '", name, "' would be stepped twice, being also '", earlier_name, '\'');
    }
    parameters_.add(name, parameter);
    gradients_.add(
        name, Variable::zeros(parameter.shape(), parameter.dtype(), parameter.device(), "gradient." + name));
  }
  groups_.push_back({parameters, ScheduledValue(lr, "lr", steps_.device()), weight_decay, l2, max_norm});
}

void Optimizer::add_slot(const std::string& slot, const Variables& parameters) {
  for (const auto& [name, parameter] : parameters) {
    const std::string full_name = text(slot, '.', name);
    state_.add(full_name,
               Variable::zeros(parameter.shape(), parameter.dtype(), parameter.device(), full_name));
  }
}

void Optimizer::set_progress(double progress) {
  for (Group& group : groups_) group.lr.set_progress(progress);
}

Tensor Optimizer::step(const Tensors& gradients) {
  require_alike("optimiser step", parameters_, gradients, "gradient");
  std::vector<Tensor> squares, rates;
  for (const Group& group : groups_) {
    squares.push_back(stop_gradient(checked_squares(group.parameters, gradients)));
    rates.push_back(group.lr.read(DType::float64));
  }

  const NoGrad no_grad;
  steps_.assign(steps_ + 1);
  const Tensor step = cast(steps_, DType::float64);
  for (size_t index = 0; index < groups_.size(); ++index) {
    const Group& group = groups_[index];
    const Tensor shrink = group.max_norm > 0 ? minimum(group.max_norm / sqrt(squares[index]), 1) : Tensor();
    for (const auto& [name, parameter] : group.parameters) {
      Tensor gradient = gradients[name], weight = parameter;
      gradients_[name].assign(gradient);
      if (group.max_norm > 0) gradient = gradient * cast(shrink, weight.dtype());
      if (group.l2 > 0) gradient = gradient + group.l2 * weight;
      if (group.weight_decay > 0)
        weight = weight * cast(1 - rates[index] * group.weight_decay, weight.dtype());
      parameter.assign(weight - movement(index, name, gradient, rates[index], step));
    }
  }
  return sqrt(sum(stack(squares, 0)));
}

Adam::Adam(std::vector<ParameterGroup<AdamOptions>> groups)
    : Optimizer(groups), settings_(std::move(groups)) {
  for (const auto& [parameters, options] : settings_) {
    require_decay_rate("beta1", options.beta1);
    require_decay_rate("beta2", options.beta2);
    require_at_least_zero("epsilon", options.epsilon);
    add_slot("mean", parameters);
    add_slot("square", parameters);
  }
}

Tensor Adam::movement(size_t group, const std::string& name, const Tensor& gradient, const Tensor& lr,
                      const Tensor& step) {
  const Variable &first = state()["mean." + name], &second = state()["square." + name];
  const AdamOptions& options = settings_[group].options;
  const auto [distance, moments] =
      adam_step(gradient, {first, second}, lr, step, {options.beta1, options.beta2, options.epsilon});
  first.assign(moments.mean);
  second.assign(moments.square);
  return distance;
}

Sgd::Sgd(std::vector<ParameterGroup<SgdOptions>> groups) : Optimizer(groups), settings_(std::move(groups)) {
  for (const auto& [parameters, options] : settings_) {
    require_decay_rate("momentum", options.momentum);
    if (options.momentum > 0) add_slot("velocity", parameters);
  }
}

Tensor Sgd::movement(size_t group, const std::string& name, const Tensor& gradient, const Tensor& lr,
                     const Tensor&) {
  const double momentum = settings_[group].options.momentum;
  if (momentum == 0) return cast(lr, gradient.dtype()) * gradient;
  const Variable& velocity = state()["velocity." + name];
  velocity.assign(flush_tiny(momentum * velocity + gradient));
  return cast(lr, gradient.dtype()) * velocity;
}

int64_t Optimizer::steps() const { return as_count(steps_.item()); }

Tensors Optimizer::gradients() const { return gradients_; }

Adam::Adam(const Variables& parameters, const AdamOptions& options)
    : Adam(std::vector{ParameterGroup<AdamOptions>{parameters, options}}) {}

Sgd::Sgd(const Variables& parameters, const SgdOptions& options)
    : Sgd(std::vector{ParameterGroup<SgdOptions>{parameters, options}}) {}

}  // namespace pullback
