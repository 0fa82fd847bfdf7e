#pragma once

#include <functional>
#include <map>

#include <pullback/nn/mlp.h>

namespace pullback {

/// Any network, as algorithms and policies see it: a pure function of its weights, and a way to draw those.
/// It is made from an `Mlp`, or from a type of your own with these members. Each weight's name begins with
/// "<name>.", and `x` is [rows, inputs].
///
///   Tensors init(Generator& generator) const;
///   Tensor operator()(const Tensors& weights, const Tensor& x) const;
///
/// One with memory has these in the place of the second. Its state is zeros at the start of an episode.
///
///   int64_t state_size() const;
///   Network::Result operator()(const Tensors& weights, const Tensor& x, const Tensor& state) const;
///
/// That takes one step, and is unrolled over sequences, unless it has `starts` too, as `apply` does.
class Network {
 public:
  struct Result {
    Tensor output, state{};
  };

  template <class Layers>
  Network(std::string name, int64_t inputs, int64_t outputs, const Layers& layers)
      : name_(std::move(name)),
        inputs_(inputs),
        outputs_(outputs),
        init_([layers](Generator& generator) { return layers.init(generator); }) {
    if constexpr (requires { layers.state_size(); }) state_size_ = layers.state_size();
    takes_sequences_ = std::is_convertible_v<Layers, Function>;
    if constexpr (std::is_convertible_v<Layers, Function>) {
      apply_ = layers;
    } else if constexpr (requires { layers.state_size(); }) {
      apply_ = [layers](const Tensors& weights, const Tensor& x, const Tensor& state, const Tensor&) {
        return layers(weights, x, state);
      };
    } else {
      apply_ = [layers](const Tensors& weights, const Tensor& x, const Tensor&, const Tensor&) {
        return Result{layers(weights, x)};
      };
    }
  }
  /// `output_scale` is as for `Mlp::init`.
  Network(const Mlp& mlp, double output_scale = 1);
  /// Passes its inputs on.
  static Network identity(std::string name, int64_t size);
  /// This, and then the other, whose name it takes. Their states lie end to end.
  Network then(const Network& next) const;

  /// These throw `InputError` if its own members break the rules above.
  Tensors init(Generator& generator) const;
  /// With `starts`, a bool[steps, sequences], the rows of `x` are those of each step in turn. `state` then
  /// comes before the first, and becomes zeros wherever an episode starts.
  Result apply(const Tensors& weights, const Tensor& x, const Tensor& state, const Tensor& starts = {}) const;
  /// For one without memory.
  Tensor operator()(const Tensors& weights, const Tensor& x) const { return apply(weights, x, {}).output; }
  /// Its own part of some states, from this column on. Without memory it has none.
  Tensor state_within(const Tensor& states, int64_t first) const;

  const std::string& name() const { return name_; }
  int64_t inputs() const { return inputs_; }
  int64_t outputs() const { return outputs_; }
  int64_t state_size() const { return state_size_; }
  bool is_identity() const { return is_identity_; }

  /// What its weights' names and shapes do not say of it, such as an MLP's "activation".
  std::map<std::string, std::string> description;

 private:
  using Function = std::function<Result(const Tensors&, const Tensor&, const Tensor&, const Tensor&)>;

  Result unroll(const Tensors& weights, const Tensor& x, Tensor state, const Tensor& starts) const;

  std::string name_;
  int64_t inputs_, outputs_, state_size_ = 0;
  bool takes_sequences_ = false, is_identity_ = false;
  std::function<Tensors(Generator&)> init_;
  Function apply_;
};

/// Throws `InputError` if one row's output depends on another's, since a policy acts on each alone.
Network with_separate_rows(Network network, Device device);

/// The states that there are, side by side, or none.
Tensor join_states(std::vector<Tensor> states);

/// An algorithm calls this for its actor and for each critic.
using NetworkFactory = std::function<Network(const std::string& name, int64_t inputs, int64_t outputs)>;

/// The factory of a type that is constructed from those three: `pb::PpoOptions{.network =
/// pb::network<Mine>}`.
template <class Layers>
Network network(const std::string& name, int64_t inputs, int64_t outputs) {
  return {name, inputs, outputs, Layers(name, inputs, outputs)};
}

}  // namespace pullback
