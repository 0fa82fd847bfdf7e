#pragma once

#include <pullback/engine/named.h>
#include <pullback/engine/ops.h>

namespace pullback {

/// Layer normalisation (Ba et al., 2016) along the last axis, with the weights "<name>.scale" and
/// "<name>.shift".
struct LayerNorm {
  std::string name;
  int64_t size;

  Tensors init(Device device = {}, DType dtype = DType::float32) const {
    return {{name + ".scale", ones({size}, dtype, device)}, {name + ".shift", zeros({size}, dtype, device)}};
  }

  Tensor operator()(const Tensors& weights, const Tensor& x) const {
    constexpr double kEpsilon = 1e-5;
    const Tensor centred = x - mean(x, -1, true);
    return centred / sqrt(mean(square(centred), -1, true) + kEpsilon) * weights[name + ".scale"] +
           weights[name + ".shift"];
  }
};

}  // namespace pullback
