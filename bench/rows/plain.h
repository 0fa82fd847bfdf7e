#pragma once

#include <pullback/bench/harness/checks.h>

// A network and its optimiser as loops over doubles, to check the library's against.
namespace pullback::bench {

class PlainMlp {
 public:
  PlainMlp(const Mlp& network, const Tensors& weights);

  /// Takes one row.
  const Numbers& forward(const Numbers& x);
  /// Adds to the gradients, given the loss's slope at the latest outputs.
  void backward(Numbers slopes);

  /// How near the latest row came to a kink.
  double margin() const { return margin_; }
  const Numbers& gradient(const std::string& name) const { return gradients_.at(name); }

 private:
  Mlp network_;
  std::map<std::string, Numbers> weights_, gradients_;
  std::vector<Numbers> units_;  ///< The inputs of each layer, then the outputs
  double margin_ = 0;
};

/// The weights after a step of Adam, with its default options, for each of the gradients.
Numbers plain_adam(Numbers weights, const std::vector<Numbers>& gradients);

}  // namespace pullback::bench
