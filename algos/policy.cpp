#include <pullback/algos/policy.h>
#include <pullback/engine/ops.h>

namespace pullback {

ActionScale::ActionScale(const Space& space) : low(space.low), high(space.high) {
  // Some environments write the largest float where they mean infinity.
  constexpr float kLargestBound = 1e30F;
  for (size_t i = 0; i < low.size(); ++i) {
    const bool bounded = low[i] > -kLargestBound && high[i] < kLargestBound;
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

Tensor Policy::operator()(const Tensor& observations) const {
  if (observations.rank() == 0 || observations.shape()[-1] != observation_size()) {
    fail("Policy: an observation has ", observation_size(), " elements, but got ", describe(observations));
  }
  const Tensor outputs = network(weights, standardization ? (*standardization)(observations) : observations);
  return action.is_discrete() ? cast(argmax(outputs, -1, true), DType::float32)
                              : ActionScale(action)(outputs);
}

}  // namespace pullback
