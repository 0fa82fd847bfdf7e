#pragma once

#include <cmath>

#include <pullback/nn/mlp.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {

using Numbers = std::vector<double>;
using PlainWeights = std::map<std::string, Numbers>;

inline PlainWeights plain(const Tensors& weights) {
  PlainWeights numbers;
  for (const auto& [name, weight] : weights) numbers[name] = values(weight);
  return numbers;
}

/// One row through the layer "<name>.weight" and "<name>.bias", as a loop.
inline Numbers plain_layer(const PlainWeights& weights, const std::string& name, const Numbers& x) {
  const Numbers& weight = weights.at(name + ".weight");
  Numbers y = weights.at(name + ".bias");
  for (size_t i = 0; i < x.size(); ++i) {
    for (size_t j = 0; j < y.size(); ++j) y[j] += x[i] * weight.at(i * y.size() + j);
  }
  return y;
}

/// One row through a network's first `layers` layers, each with its activation.
inline Numbers plain_features(const PlainWeights& weights, const std::string& name, size_t layers, Numbers x,
                              Activation activation = Activation::tanh) {
  for (size_t layer = 0; layer < layers; ++layer) {
    x = plain_layer(weights, text(name, '.', layer), x);
    for (double& unit : x) unit = activation == Activation::tanh ? std::tanh(unit) : std::max(unit, 0.0);
  }
  return x;
}

}  // namespace pullback::test
