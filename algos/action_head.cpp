#include <cmath>

#include <pullback/algos/action_head.h>
#include <pullback/engine/ops.h>

namespace pullback {

namespace {

template <class T>
Tensor row_of(const std::vector<T>& values, Device device) {
  return tensor(values, {std::ssize(values)}, device);
}

/// A tie goes to the even number.
Tensor rounded(const Tensor& x) {
  const Tensor above = floor(x + 0.5);
  return where(above - x == 0.5, above - above % 2, above);
}

}  // namespace

Tensor ActionScale::operator()(const Tensor& unit) const {
  const Device device = unit.device();
  return clip(row_of(centre, device) + row_of(radius, device) * unit, row_of(low, device),
              row_of(high, device));
}

ActionHead::ActionHead(const std::string& name, Space space, double min_std)
    : log_std_name_(name + ".log_std"), space_(std::move(space)), min_std_(min_std) {
  if (space_.kind != Space::Kind::box && !space_.has_choices())
    fail<InputError>("an action must be a Box, a Discrete, a MultiDiscrete or a MultiBinary");
}

int64_t ActionHead::outputs() const {
  int64_t count = 0;
  for (int64_t i = 0; i < space_.size(); ++i) count += space_.has_choices() ? space_.alternatives(i) : 1;
  return count;
}

Tensors ActionHead::init(double initial_std, Device device) const {
  if (space_.has_choices()) return {};
  return {{log_std_name_, full({space_.size()}, std::log(initial_std), DType::float32, device)}};
}

void ActionHead::widen_to(const Tensor& least, const Variables& weights) const {
  if (space_.has_choices()) return;
  const NoGrad no_grad;
  const Variable& log_std = weights[log_std_name_];
  log_std.assign(maximum(log_std, cast(log(least), log_std.dtype())));
}

// Several choices become the rows of a table, whose short rows are filled with masks.
Tensor ActionHead::logits(const Tensor& outputs) const {
  if (space_.is_discrete()) return outputs;
  int64_t widest = 0, first = 0;
  for (int64_t i = 0; i < space_.size(); ++i) widest = std::max(widest, space_.alternatives(i));
  std::vector<int64_t> table;
  for (int64_t i = 0; i < space_.size(); first += space_.alternatives(i++)) {
    for (int64_t j = 0; j < widest; ++j) table.push_back(j < space_.alternatives(i) ? first + j : -1);
  }
  const Tensor positions = tensor(table, {space_.size(), widest}, outputs.device());
  return where(positions >= 0, take(outputs, positions, -1), -HUGE_VAL);
}

Tensor ActionHead::masked(const Tensor& outputs, const Tensor& masks) {
  return masks.defined() ? where(masks, outputs, -HUGE_VAL) : outputs;
}

std::unique_ptr<Distribution> ActionHead::distribution(const Tensors& weights, const Tensor& outputs) const {
  if (space_.is_discrete()) return std::make_unique<Categorical>(outputs);
  if (space_.has_choices()) return std::make_unique<MultiCategorical>(logits(outputs));
  const Tensor& log_std = weights[log_std_name_];
  return std::make_unique<Gaussian>(outputs, min_std_ > 0 ? maximum(log_std, std::log(min_std_)) : log_std);
}

std::unique_ptr<Distribution> ActionHead::blank(const Tensors& weights, int64_t rows, Device device) const {
  return distribution(weights, zeros({rows, outputs()}, DType::float32, device));
}

Tensor ActionHead::to_environment(const Tensor& samples) const {
  if (!space_.has_choices()) return ActionScale(space_)(samples);
  return cast(space_.is_discrete() ? expand_dims(samples, -1) : samples, DType::float32) +
         row_of(ActionScale(space_).low, samples.device());
}

Tensor ActionHead::deterministic(const Tensor& outputs, const Tensor& masks) const {
  if (!space_.has_choices())
    return space_.is_integer() ? rounded(to_environment(outputs)) : to_environment(outputs);
  check_finite(outputs, "a network's output");  // Or a NaN would pass for the largest.
  const Tensor allowed = logits(masked(outputs, masks));
  if (masks.defined()) check_finite(max(allowed, -1), "a mask that allows nothing");
  return to_environment(argmax(allowed, -1));
}

}  // namespace pullback
