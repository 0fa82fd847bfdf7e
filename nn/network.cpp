#include <pullback/engine/support/memory_limit.h>
#include <pullback/nn/network.h>

namespace pullback {

Network::Network(const Mlp& mlp, double output_scale)
    : Network(mlp.name(), mlp.sizes().front(), mlp.sizes().back(), mlp) {
  init_ = [mlp, output_scale](Generator& generator) {
    // Training gives each weight moments and a gradient. Drawing too many would be a slow way to find that
    // out.
    constexpr double kBytesForEach = 6 * sizeof(float);
    if (generator.state().device().is_host()) require_memory(kBytesForEach * mlp.weight_count());
    return mlp.init(generator, output_scale);
  };
  description_["activation"] = name_of(mlp.activation());
  if (mlp.has_layer_norm()) description_["layer_norm"] = "true";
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

Network::Result Network::apply(const Tensors& weights, const Tensor& x, const Tensor& state) const {
  if (state_size_ > 0 && !state.defined())
    fail<InputError>("the network '", name_, "' has memory, which this algorithm cannot train");
  Result result = apply_(weights, x, state);
  const auto require_size = [&](const char* what, const Tensor& given, int64_t size) {
    if (given.defined() && given.shape() == x.shape().with(-1, size)) return;
    fail<InputError>("the network '", name_, "' must give ", what, " of shape ", x.shape().with(-1, size),
                     " for an input of ", x.shape(), ", but gave ",
                     given.defined() ? describe(given) : "none");
  };
  require_size("an output", result.output, outputs_);
  if (state_size_ > 0) require_size("a state", result.state, state_size_);
  return result;
}

}  // namespace pullback
