#pragma once

#include <numeric>

#include <pullback/engine/support/names.h>
#include <pullback/nn/mlp.h>

// What options, files and estimates of memory need to know of a network.
namespace pullback {

inline constexpr const char* kActivationNames[] = {name_of(Activation::relu), name_of(Activation::tanh)};
inline constexpr const char* kPrecisionNames[] = {"float32", "bfloat16"};

/// These take any letter case, and throw `InputError` with the choices.
inline Activation find_activation(std::string_view name) {
  return static_cast<Activation>(
      find_name("activation", name, {std::begin(kActivationNames), std::end(kActivationNames)}));
}
inline Precision find_precision(std::string_view name) {
  return static_cast<Precision>(
      find_name("precision", name, {std::begin(kPrecisionNames), std::end(kPrecisionNames)}));
}

/// These two are doubles, because they serve to refuse networks that are absurdly large.
inline double weight_count(const Mlp& network) {
  const std::vector<int64_t>& sizes = network.sizes();
  double count = 0;
  for (size_t layer = 0; layer < network.layers(); ++layer)
    count += static_cast<double>(sizes[layer] + 1) * static_cast<double>(sizes[layer + 1]);
  return count;
}
inline double unit_count(const Mlp& network) {
  return std::accumulate(network.sizes().begin(), network.sizes().end(), 0.0);
}

}  // namespace pullback
