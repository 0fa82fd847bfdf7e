#include <cmath>

#include <pullback/bench/rows/plain.h>

namespace pullback::bench {

PlainMlp::PlainMlp(const Mlp& network, const Tensors& weights) : network_(network) {
  for (const auto& [name, weight] : weights) {
    weights_[name] = numbers(weight);
    gradients_[name].resize(weight.count());
  }
}

const Numbers& PlainMlp::forward(const Numbers& x) {
  const bool is_relu = network_.activation() == Activation::relu;
  units_ = {x};
  margin_ = INFINITY;
  for (size_t layer = 0; layer < network_.layers(); ++layer) {
    const Numbers &in = units_.back(), &weight = weights_[network_.weight_name(layer)];
    Numbers out = weights_[network_.bias_name(layer)];
    for (size_t i = 0; i < in.size(); ++i) {
      for (size_t j = 0; j < out.size(); ++j) out[j] += in[i] * weight[i * out.size() + j];
    }
    for (double& unit : std::span(out).first(layer + 1 < network_.layers() ? out.size() : 0)) {
      if (is_relu) margin_ = std::min(margin_, std::abs(unit));
      unit = is_relu ? std::max(unit, 0.0) : std::tanh(unit);
    }
    units_.push_back(std::move(out));
  }
  return units_.back();
}

void PlainMlp::backward(Numbers slopes) {
  for (size_t layer = network_.layers(); layer-- > 0;) {
    const Numbers &in = units_[layer], &weight = weights_[network_.weight_name(layer)];
    Numbers &of_weight = gradients_[network_.weight_name(layer)],
            &of_bias = gradients_[network_.bias_name(layer)];
    Numbers earlier(in.size());
    for (size_t j = 0; j < slopes.size(); ++j) of_bias[j] += slopes[j];
    for (size_t i = 0; i < in.size(); ++i) {
      double sum = 0;
      for (size_t j = 0; j < slopes.size(); ++j) {
        of_weight[i * slopes.size() + j] += in[i] * slopes[j];
        sum += weight[i * slopes.size() + j] * slopes[j];
      }
      earlier[i] = network_.activation() == Activation::tanh ? sum * (1 - in[i] * in[i])
                   : in[i] > 0                               ? sum
                                                             : 0;
    }
    slopes = std::move(earlier);
  }
}

Numbers plain_adam(Numbers weights, const std::vector<Numbers>& gradients) {
  for (size_t i = 0; i < weights.size(); ++i) {
    double mean = 0, square = 0, mean_bias = 1, square_bias = 1;
    for (const Numbers& gradient : gradients) {
      mean = 0.9 * mean + 0.1 * gradient[i];
      square = 0.999 * square + 0.001 * gradient[i] * gradient[i];
      mean_bias *= 0.9;
      square_bias *= 0.999;
      weights[i] -= 1e-3 * mean / (1 - mean_bias) / (std::sqrt(square / (1 - square_bias)) + 1e-8);
    }
  }
  return weights;
}

}  // namespace pullback::bench
