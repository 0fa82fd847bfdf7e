#pragma once

#include <pullback/engine/generator.h>
#include <pullback/engine/named.h>
#include <pullback/nn/activations.h>
#include <pullback/nn/layer_norm.h>

namespace pullback {

inline constexpr const char* kPrecisionNames[] = {"float32", "bfloat16"};

/// A multilayer perceptron. It holds no weights: it is a function of whichever set it is given.
class Mlp {
 public:
  static constexpr size_t kMaxHiddenLayers = 64;
  static constexpr int64_t kWide = 64;

  /// Its weights are "<name>.<layer>.weight", of inputs by outputs, and "<name>.<layer>.bias". `precision`
  /// holds for the layers with at least `kWide` inputs and outputs. In the others it would cost accuracy and
  /// gain nothing. With `layer_norm`, a `LayerNorm` called "<name>.<layer>.norm" comes before each
  /// activation.
  Mlp(const std::string& name, int64_t inputs, const std::vector<int64_t>& hidden, int64_t outputs,
      Activation activation = Activation::tanh, Precision precision = Precision::float32,
      bool layer_norm = false);

  /// Uniform within 1 / sqrt(inputs) in each layer, and `output_scale` times that in the last.
  Tensors init(Generator& generator, double output_scale = 1, DType dtype = DType::float32) const;

  /// Acts on the last axis of `x`. The last layer has no activation.
  Tensor operator()(const Tensors& weights, const Tensor& x) const {
    return head(weights, features(weights, x));
  }
  /// The same in two halves: all the hidden layers, and the last one.
  Tensor features(const Tensors& weights, Tensor x) const;
  Tensor head(const Tensors& weights, const Tensor& features) const {
    return layer(weights, layers() - 1, features);
  }

  size_t layers() const { return sizes_.size() - 1; }
  /// The inputs, each hidden layer's width, and the outputs.
  const std::vector<int64_t>& sizes() const { return sizes_; }
  const std::string& name() const { return name_; }
  Activation activation() const { return activation_; }
  bool has_layer_norm() const { return !norms_.empty(); }
  /// A double, because it serves to refuse networks that are absurdly large.
  double weight_count() const;
  const std::string& weight_name(size_t layer) const { return names_.at(2 * layer); }
  const std::string& bias_name(size_t layer) const { return names_.at(2 * layer + 1); }

 private:
  Tensor layer(const Tensors& weights, size_t index, const Tensor& x) const;

  std::string name_;
  std::vector<int64_t> sizes_;
  Activation activation_;
  Precision precision_;
  std::vector<std::string> names_;
  std::vector<LayerNorm> norms_;
};

}  // namespace pullback
