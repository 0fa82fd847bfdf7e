#include <pullback/engine/ops.h>
#include <pullback/nn/min_gru.h>

namespace pullback {

MinGru::MinGru(const std::string& name, int64_t inputs, int64_t width)
    : embedding_(name + ".embedding", inputs, {}, width),
      gate_(name + ".gate", width, {}, width),
      candidate_(name + ".candidate", width, {}, width) {}

Tensors MinGru::init(Generator& generator) const {
  constexpr double kFastest = 1, kSlowest = -5;
  Tensors weights = embedding_.init(generator, 2);
  weights.add_all(candidate_.init(generator, 2));
  weights.add(gate_.weight_name(0), gate_.init(generator)[gate_.weight_name(0)]);
  // The units start with memories of one step to 150, so that gradients reach any of those distances.
  const Tensor ranks = arange(state_size(), DType::float32, generator.state().device()) / state_size();
  weights.add(gate_.bias_name(0), kFastest + (kSlowest - kFastest) * ranks);
  return weights;
}

Network::Result MinGru::operator()(const Tensors& weights, const Tensor& x, const Tensor& state,
                                   const Tensor& starts) const {
  const Tensor embedded = relu(embedding_(weights, x));
  const Tensor gate = 0.5 + 0.5 * tanh(0.5 * gate_(weights, embedded));  // A sigmoid
  const Tensor candidate = candidate_(weights, embedded), added = gate * candidate, kept = 1 - gate;
  const auto output = [&](const Tensor& states) { return concatenate({x, states, candidate - states}, -1); };
  if (!starts.defined()) {
    const Tensor next = added + kept * state;
    return {output(next), next};
  }
  const Shape by_steps{starts.shape()[0], starts.shape()[1], state_size()};
  const Tensor first = expand_dims(state, 0),
               decay = where(expand_dims(starts, 2), 0, reshape(kept, by_steps));
  // The state stands in front as one more step, whose own decay is never read.
  const Tensor states = scan(concatenate({first, reshape(added, by_steps)}, 0),
                             concatenate({zeros_like(first), decay}, 0), Direction::forward);
  return {output(reshape(slice(states, 0, 1, by_steps[0] + 1), added.shape())), states[-1]};
}

}  // namespace pullback
