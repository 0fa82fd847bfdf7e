#include <pullback/algos/policy.h>
#include <pullback/engine/ops.h>

namespace pullback {

ActionScale::ActionScale(const Space& space) : low(space.low), high(space.high) {
  for (int64_t i = 0; i < space.size(); ++i) {
    const bool bounded = space.is_bounded(i);
    centre.push_back(bounded ? (low[i] + high[i]) / 2 : 0);
    radius.push_back(bounded ? (high[i] - low[i]) / 2 : 1);
  }
}

Tensor ActionScale::operator()(const Tensor& unit) const {
  const auto row = [&](const std::vector<float>& values) {
    return tensor(values, {std::ssize(values)}, unit.device());
  };
  return clip(row(centre) + row(radius) * unit, row(low), row(high));
}

Policy Policy::snapshot(const Policy& live) {
  const auto frozen = [](const Tensor& x) { return stop_gradient(x).to(Device::cpu()); };
  Policy copy = live;
  copy.weights = {};
  for (size_t layer = 0; layer < live.network.layers(); ++layer) {
    for (const std::string& name : {live.network.weight_name(layer), live.network.bias_name(layer)}) {
      copy.weights.add(name, frozen(live.weights[name]));
    }
  }
  if (live.standardization)
    copy.standardization = {frozen(live.standardization->shift), frozen(live.standardization->scale)};
  return copy;
}

Tensor Policy::operator()(const Tensor& observations) const {
  if (observations.rank() == 0 || observations.shape()[-1] != observation_size()) {
    fail("Policy: an observation has ", observation_size(), " elements, but got ", describe(observations));
  }
  const Tensor outputs = network(weights, standardization ? (*standardization)(observations) : observations);
  return action.is_discrete() ? cast(argmax(outputs, -1, true), DType::float32)
                              : ActionScale(action)(squashes ? tanh(outputs) : outputs);
}

}  // namespace pullback
