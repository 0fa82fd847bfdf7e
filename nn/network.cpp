#include <pullback/engine/ops.h>
#include <pullback/engine/support/memory_limit.h>
#include <pullback/nn/network.h>

namespace pullback {

namespace {

struct Identity {
  static Tensors init(Generator&) { return {}; }
  Tensor operator()(const Tensors&, const Tensor& x) const { return x; }
};

struct Chain {
  Network first, second;

  int64_t state_size() const { return first.state_size() + second.state_size(); }
  Network::Result operator()(const Tensors& weights, const Tensor& x, const Tensor& state,
                             const Tensor& starts) const {
    const Network::Result between = first.apply(weights, x, first.state_within(state, 0), starts);
    const Network::Result last =
        second.apply(weights, between.output, second.state_within(state, first.state_size()), starts);
    return {last.output, join_states({between.state, last.state})};
  }
  Tensors init(Generator& generator) const {
    Tensors weights = first.init(generator);
    weights.add_all(second.init(generator));
    return weights;
  }
};

}  // namespace

Network with_separate_rows(Network network, Device device) {
  Generator generator(0, "rows", device);
  const Tensors weights = network.init(generator);
  const Tensor x = generator.normal({3, network.inputs()});
  const Tensor state = network.state_within(generator.normal({2, network.state_size()}), 0);
  const auto first_beside = [&](int64_t other) {
    return network.apply(weights, stack({x[0], x[other]}, 0), state).output[0];
  };
  if (max(abs(first_beside(1) - first_beside(2)) > 0).item() == 0) return network;
  fail<InputError>("the network '", network.name(),
                   "' mixes its rows, as a mean over axis 0 would, but a policy acts on each row alone");
}

Tensor join_states(std::vector<Tensor> states) {
  std::erase_if(states, [](const Tensor& state) { return !state.defined(); });
  return states.empty() ? Tensor() : concatenate(states, -1);
}

Network Network::identity(std::string name, int64_t size) {
  Network network(std::move(name), size, size, Identity{});
  network.is_identity_ = true;
  return network;
}

Network Network::then(const Network& next) const {
  if (outputs_ != next.inputs_)
    fail<InputError>("a network with ", outputs_, " outputs cannot feed one with ", next.inputs_, " inputs");
  if (is_identity_) return next;
  Network both(next.name_, inputs_, next.outputs_, Chain{*this, next});
  both.description = description;
  both.description.insert(next.description.begin(), next.description.end());
  return both;
}

Tensor Network::state_within(const Tensor& states, int64_t first) const {
  return state_size_ > 0 && states.defined() ? slice(states, -1, first, first + state_size_) : Tensor();
}

Network::Network(const Mlp& mlp, double output_scale)
    : Network(mlp.name(), mlp.sizes().front(), mlp.sizes().back(), mlp) {
  init_ = [mlp, output_scale](Generator& generator) {
    // Training gives each weight moments and a gradient. Drawing too many would be a slow way to find that
    // out.
    constexpr double kBytesForEach = 6 * sizeof(float);
    if (generator.state().device().is_host()) require_memory(kBytesForEach * mlp.weight_count());
    return mlp.init(generator, output_scale);
  };
  description["activation"] = name_of(mlp.activation());
  if (mlp.has_layer_norm()) description["layer_norm"] = "true";
}

Tensors Network::init(Generator& generator) const {
  Tensors weights = init_(generator);
  for (const auto& [name, weight] : weights) {
    if (name.starts_with(name_ + '.')) continue;
    fail<InputError>("the weights of the network '", name_, "' must have names that begin with '", name_,
                     ".', but one is '", name, '\'');
  }
  return weights;
}

// NOLINTNEXTLINE(misc-no-recursion)
Network::Result Network::unroll(const Tensors& weights, const Tensor& x, Tensor state,
                                const Tensor& starts) const {
  const int64_t sequences = starts.shape()[1];
  std::vector<Tensor> outputs;
  for (int64_t step = 0; step < starts.shape()[0]; ++step) {
    const Result result = apply(weights, slice(x, 0, step * sequences, (step + 1) * sequences),
                                where(expand_dims(starts[step], 1), 0, state));
    outputs.push_back(result.output);
    state = result.state;
  }
  return {concatenate(outputs, 0), state};
}

// NOLINTNEXTLINE(misc-no-recursion)
Network::Result Network::apply(const Tensors& weights, const Tensor& x, const Tensor& state,
                               const Tensor& starts) const {
  if (state_size_ > 0 && !state.defined())
    fail<InputError>("the network '", name_, "' has memory, which only PPO can train");
  if (state_size_ > 0 && starts.defined() && !takes_sequences_) return unroll(weights, x, state, starts);
  Result result = apply_(weights, x, state, starts);
  const auto require_shape = [&](const char* what, const Tensor& given, const Shape& shape) {
    if (given.defined() && given.shape() == shape && given.dtype() == x.dtype()) return;
    fail<InputError>("the network '", name_, "' must give ", what, ' ', shape, " for an input of ", x.shape(),
                     " in ", x.dtype(), ", but gave ", given.defined() ? describe(given) : "none");
  };
  require_shape("an output of shape", result.output, x.shape().with(-1, outputs_));
  if (state_size_ > 0) require_shape("a state of shape", result.state, state.shape());
  return result;
}

}  // namespace pullback
