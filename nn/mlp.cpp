#include <cmath>

#include <pullback/engine/ops.h>
#include <pullback/nn/mlp.h>

namespace pullback {

Mlp::Mlp(const std::string& name, int64_t inputs, const std::vector<int64_t>& hidden, int64_t outputs,
         Activation activation, Precision precision, bool layer_norm)
    : name_(name), sizes_{inputs}, activation_(activation), precision_(precision) {
  if (hidden.size() > kMaxHiddenLayers)
    fail<InputError>("hidden may list at most ", kMaxHiddenLayers, " layers");
  sizes_.insert(sizes_.end(), hidden.begin(), hidden.end());
  sizes_.push_back(outputs);
  for (const int64_t size : sizes_) {
    if (size < 1) fail<InputError>("Mlp '", name, "': every size must be at least 1, but one is ", size);
  }
  for (size_t index = 0; index < layers(); ++index) {
    names_.push_back(text(name, '.', index, ".weight"));
    names_.push_back(text(name, '.', index, ".bias"));
    if (layer_norm && index + 1 < layers())
      norms_.push_back({text(name, '.', index, ".norm"), hidden[index]});
  }
}

double Mlp::weight_count() const {
  double count = 0;
  for (size_t index = 0; index < layers(); ++index)
    count += static_cast<double>(sizes_[index] + 1) * static_cast<double>(sizes_[index + 1]);
  return count;
}

Tensors Mlp::init(Generator& generator, double output_scale, DType dtype) const {
  Tensors weights;
  for (size_t index = 0; index < layers(); ++index) {
    const int64_t inputs = sizes_[index], outputs = sizes_[index + 1];
    const double bound = (index + 1 == layers() ? output_scale : 1) / std::sqrt(static_cast<double>(inputs));
    weights.add(weight_name(index), bound * (2 * generator.uniform({inputs, outputs}, dtype) - 1));
    weights.add(bias_name(index), bound * (2 * generator.uniform({outputs}, dtype) - 1));
  }
  for (const LayerNorm& norm : norms_) weights.add_all(norm.init(generator.state().device(), dtype));
  return weights;
}

Tensor Mlp::features(const Tensors& weights, Tensor x) const {
  for (size_t index = 0; index + 1 < layers(); ++index) {
    x = layer(weights, index, x);
    x = activate(activation_, has_layer_norm() ? norms_[index](weights, x) : x);
  }
  return x;
}

Tensor Mlp::layer(const Tensors& weights, size_t index, const Tensor& x) const {
  const Tensor &weight = weights[weight_name(index)], &bias = weights[bias_name(index)];
  const int64_t inputs = sizes_[index], outputs = sizes_[index + 1];
  if (weight.shape() != Shape{inputs, outputs} || bias.shape() != Shape{outputs}) {
    fail("Mlp: '", weight_name(index), "' and its bias must be ", Shape{inputs, outputs}, " and ",
         Shape{outputs}, ", but are ", weight.shape(), " and ", bias.shape());
  }
  return matmul(x, weight, {}, inputs >= kWide && outputs >= kWide ? precision_ : Precision::float32) + bias;
}

}  // namespace pullback
