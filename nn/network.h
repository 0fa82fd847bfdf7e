#pragma once

#include <functional>
#include <map>

#include <pullback/nn/mlp.h>

namespace pullback {

/// Any network, as algorithms and policies see it: a pure function of its weights, and a way to draw those.
/// It is made from an `Mlp`, or from a type of your own with these members:
///
///   Tensors init(Generator& generator) const;                            // Each name begins with "<name>."
///   Tensor operator()(const Tensors& weights, const Tensor& x) const;    // [rows, inputs] to [rows,
///   outputs]
///
/// One with memory has these in the place of the second. Its state is zeros at the start of an episode.
///
///   int64_t state_size() const;
///   Network::Result operator()(const Tensors& weights, const Tensor& x, const Tensor& state) const;
class Network {
 public:
  struct Result {
    Tensor output, state{};
  };

  template <class Layers>
  Network(std::string name, int64_t inputs, int64_t outputs, Layers layers)
      : name_(std::move(name)),
        inputs_(inputs),
        outputs_(outputs),
        init_([layers](Generator& generator) { return layers.init(generator); }) {
    if constexpr (requires { layers.state_size(); }) {
      state_size_ = layers.state_size();
      apply_ = layers;
    } else {
      apply_ = [layers](const Tensors& weights, const Tensor& x, const Tensor&) {
        return Result{layers(weights, x)};
      };
    }
  }
  /// `output_scale` is as for `Mlp::init`.
  Network(const Mlp& mlp, double output_scale = 1);

  /// These throw `InputError` if its own members break the rules above.
  Tensors init(Generator& generator) const;
  Result apply(const Tensors& weights, const Tensor& x, const Tensor& state) const;
  /// For one without memory.
  Tensor operator()(const Tensors& weights, const Tensor& x) const { return apply(weights, x, {}).output; }

  const std::string& name() const { return name_; }
  int64_t inputs() const { return inputs_; }
  int64_t outputs() const { return outputs_; }
  int64_t state_size() const { return state_size_; }
  /// What its weights' names and shapes do not say of it, such as an MLP's "activation".
  const std::map<std::string, std::string>& description() const { return description_; }

 private:
  std::string name_;
  int64_t inputs_, outputs_, state_size_ = 0;
  std::function<Tensors(Generator&)> init_;
  std::function<Result(const Tensors&, const Tensor&, const Tensor&)> apply_;
  std::map<std::string, std::string> description_;
};

/// An algorithm calls this for its actor and for each critic.
using NetworkFactory = std::function<Network(const std::string& name, int64_t inputs, int64_t outputs)>;

/// The factory of a type that is constructed from those three: `pb::PpoOptions{.network =
/// pb::network<Mine>}`.
template <class Layers>
Network network(const std::string& name, int64_t inputs, int64_t outputs) {
  return {name, inputs, outputs, Layers(name, inputs, outputs)};
}

}  // namespace pullback
