// The part of policy.h that uses tensors.
#include <pullback/algos/policy.h>
#include <pullback/engine/ops.h>

namespace pullback {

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
  const auto& [layers, activation, action, squashes, shift, scale] = parts();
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
  return action.is_discrete() ? cast(argmax(outputs, -1, true), DType::float32)
                              : ActionScale(action)(squashes ? tanh(outputs) : outputs);
}

}  // namespace pullback
