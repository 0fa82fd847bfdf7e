// The part of policy.h that uses tensors.
#include <pullback/algos/policy.h>
#include <pullback/engine/ops.h>

namespace pullback {

namespace {

/// A tie goes to the even number.
Tensor rounded(const Tensor& x) {
  const Tensor below = floor(x), rest = x - below;
  return where((rest > 0.5) | ((rest == 0.5) & (below % 2 == 1)), below + 1, below);
}

}  // namespace

Tensor ActionScale::operator()(const Tensor& unit) const {
  const auto row = [&](const std::vector<float>& values) {
    return tensor(values, {std::ssize(values)}, unit.device());
  };
  return clip(row(centre) + row(radius) * unit, row(low), row(high));
}

Policy Policy::snapshot(const Live& live) {
  Parts parts{{}, live.network.activation(), live.action, live.squashes};
  for (size_t layer = 0; layer < live.network.layers(); ++layer) {
    parts.layers.push_back({live.weights[live.network.weight_name(layer)].to_vector<float>(),
                            live.weights[live.network.bias_name(layer)].to_vector<float>()});
  }
  parts.spaces = live.spaces;
  if (live.standardization) {
    parts.shift = live.standardization->shift.to_vector<float>();
    parts.scale = live.standardization->scale.to_vector<float>();
  }
  return Policy(std::move(parts));
}

Tensor Policy::operator()(const Tensor& observations) const {
  if (observations.rank() == 0 || observations.shape()[-1] != observation_size()) {
    fail("Policy: an observation has ", observation_size(), " elements, but got ", describe(observations));
  }
  const auto& [layers, activation, action, squashes, shift, scale, spaces] = parts();
  check_finite(observations, "an observation given to the policy");
  const auto constant = [&](const std::vector<float>& values, const Shape& shape) {
    return tensor(values, shape, observations.device());
  };
  const std::vector<int64_t>& widths = sizes();
  const Mlp network("policy", widths.front(), {widths.begin() + 1, widths.end() - 1}, widths.back(),
                    activation);
  Tensors weights;
  for (size_t i = 0; i < layers.size(); ++i) {
    weights.add(network.weight_name(i), constant(layers[i].weight, {widths[i], widths[i + 1]}));
    weights.add(network.bias_name(i), constant(layers[i].bias, {widths[i + 1]}));
  }
  const Tensor outputs =
      network(weights, shift.empty() ? observations
                                     : Standardization{constant(shift, {widths[0]}),
                                                       constant(scale, {widths[0]})}(observations));
  if (action.is_discrete()) return cast(argmax(outputs, -1, true), DType::float32) + action.low[0];
  const Tensor actions = ActionScale(action)(squashes ? tanh(outputs) : outputs);
  return action.is_integer ? rounded(actions) : actions;
}

}  // namespace pullback
