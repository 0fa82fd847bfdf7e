#pragma once

#include <pullback/nn/network.h>

namespace pullback {

/// A dense layer, and a GRU whose gate reads only its input (Feng et al., 2024). So a whole sequence takes
/// three products and a scan. Its output is its input, its state, and how far that lags behind its candidate.
/// The last shows a velocity at once, which the other two hold only as a small difference of large values.
class MinGru {
 public:
  MinGru(const std::string& name, int64_t inputs, int64_t width);

  Tensors init(Generator& generator) const;
  int64_t outputs() const { return embedding_.sizes().front() + 2 * state_size(); }
  int64_t state_size() const { return gate_.sizes().back(); }
  Network::Result operator()(const Tensors& weights, const Tensor& x, const Tensor& state,
                             const Tensor& starts) const;

 private:
  Mlp embedding_, gate_, candidate_;
};

}  // namespace pullback
