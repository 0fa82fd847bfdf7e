#include <algorithm>
#include <cmath>

#include <pullback/algos/vision.h>
#include <pullback/engine/ops.h>

namespace pullback {
namespace {

struct Layer {
  std::string name;
  Shape filters;
  int64_t stride, padding;
};

/// The convolutions of one image.
class ConvNet {
 public:
  ConvNet(std::string name, const std::vector<int64_t>& shape)
      : name_(std::move(name)),
        // Sides are usually equal, and otherwise longer than the channels are many.
        channels_first_(shape[0] != shape[1] && (shape[1] == shape[2] || shape[0] < shape[2])),
        stored_(shape),
        result_(channels_first_ ? Shape{shape[1], shape[2], shape[0]} : stored_) {
    constexpr int64_t kSmallest = 3, kSmall = 12, kLarge = 48;
    if (side() < kSmallest) {
      fail<InputError>("an image of ", result_[0], " by ", result_[1],
                       " pixels is too small for convolutions, which need ", kSmallest, " by ", kSmallest,
                       "; set convolve = false to take it as plain numbers");
    }
    if (side() >= kLarge) add(32, 8, 4);  // At 84 by 84, these are the layers of Mnih et al. (2015).
    while (side() > kSmall) add(layers_.empty() ? 32 : 64, 4, 2);
    add(layers_.empty() ? 16 : 64, 3, 1);
  }

  int64_t outputs() const { return result_.count(); }

  Tensors init(Generator& generator) const {
    Tensors weights;
    for (const Layer& layer : layers_) {
      const double bound =
          std::sqrt(6.0 / static_cast<double>(layer.filters.count(0, 3)));  // He et al. (2015)
      weights.add(layer.name + ".weight", bound * (2 * generator.uniform(layer.filters) - 1));
      weights.add(layer.name + ".bias",
                  zeros({layer.filters[3]}, DType::float32, generator.state().device()));
    }
    return weights;
  }

  Tensor operator()(const Tensors& weights, const Tensor& pixels) const {
    Tensor x = reshape(pixels, stored_.replacing(0, 0, {pixels.count() / stored_.count()}));
    if (channels_first_) x = transpose(x, {0, 2, 3, 1});
    for (const Layer& layer : layers_)
      x = relu(conv2d(x, weights[layer.name + ".weight"], layer.stride, layer.padding) +
               weights[layer.name + ".bias"]);
    return reshape(x, pixels.shape().with(-1, outputs()));
  }

 private:
  int64_t side() const { return std::min(result_[0], result_[1]); }

  void add(int64_t filters, int64_t size, int64_t stride) {
    // Enough that no pixel lies beyond the last window
    int64_t padding = 0;
    const auto span = [&](int axis) { return result_[axis] + 2 * padding - size; };
    while (std::max(span(0) % stride, span(1) % stride) > padding) ++padding;
    layers_.push_back({text(name_, '.', layers_.size()), {size, size, result_[2], filters}, stride, padding});
    result_ = {span(0) / stride + 1, span(1) / stride + 1, filters};
  }

  std::string name_;
  bool channels_first_;
  Shape stored_, result_;
  std::vector<Layer> layers_;
};

struct Vision {
  struct Part {
    int64_t first, size;
    std::optional<ConvNet> image{};
  };
  std::vector<Part> parts;

  Tensors init(Generator& generator) const {
    Tensors weights;
    for (const Part& part : parts) {
      if (part.image) weights.add_all(part.image->init(generator));
    }
    return weights;
  }

  Tensor operator()(const Tensors& weights, const Tensor& x) const {
    std::vector<Tensor> features;
    for (const auto& [first, size, image] : parts) {
      const Tensor own = slice(x, -1, first, first + size);
      features.push_back(image ? (*image)(weights, own) : own);
    }
    return concatenate(features, -1);
  }
};

}  // namespace

Network convolutions(const std::string& name, const Encoder& encoder) {
  if (!encoder.has_images()) return Network::identity(name, encoder.size());
  Vision vision;
  int64_t outputs = 0, images = 0;
  for (const Encoder::Stretch& stretch : encoder.stretches()) {
    Vision::Part& part = vision.parts.emplace_back(Vision::Part{stretch.input, stretch.inputs});
    if (stretch.space.is_image()) part.image.emplace(text(name, ".image", images++), stretch.space.shape);
    outputs += part.image ? part.image->outputs() : part.size;
  }
  return {name, encoder.size(), outputs, vision};
}

}  // namespace pullback
