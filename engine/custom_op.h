#pragma once

#include <functional>

#include <pullback/engine/tensor.h>

namespace pullback {

namespace detail {
struct Application;
}

/// The memory of one launch of a user's op, dense and row-major. `T` is float or double.
template <class T>
class Arrays {
 public:
  std::span<const T> input(size_t index) const { return at(index); }
  const Shape& input_shape(size_t index) const { return shapes_[index]; }
  /// It starts undefined, and shares no memory with an input.
  std::span<T> output() const { return at(shapes_.size() - 1); }
  const Shape& output_shape() const { return shapes_.back(); }
  /// On a GPU, the cudaStream_t to launch on.
  void* stream() const { return stream_; }

 private:
  friend struct detail::Application;

  Arrays(void* const* memory, std::span<const Shape> shapes, void* stream)
      : memory_(memory), shapes_(shapes), stream_(stream) {}

  std::span<T> at(size_t index) const {
    return {static_cast<T*>(memory_[index]), static_cast<size_t>(shapes_[index].count())};
  }

  void* const* memory_;
  std::span<const Shape> shapes_;
  void* stream_;
};

/// A pure function that fills the output from the inputs, written once as `[](const auto& arrays) { ... }`.
class OpKernel {
 public:
  OpKernel() = default;
  template <std::invocable<const Arrays<double>&> F>
  OpKernel(const F& kernel) : for_float_(kernel), for_double_(kernel) {}

  /// Whether it holds a function.
  explicit operator bool() const { return for_double_ != nullptr; }

 private:
  friend struct detail::Application;

  std::function<void(const Arrays<float>&)> for_float_;
  std::function<void(const Arrays<double>&)> for_double_;
};

/// What a `CustomOp` is made from. It needs a name, `forward` and `vjp`.
struct OpDefinition {
  std::string name;
  size_t arity = 1;  ///< How many inputs it takes
  /// The output's shape, from the inputs'. Without this rule they must all have one shape, which it takes.
  std::function<Shape(const std::vector<Shape>& inputs)> shape{};
  OpKernel forward;
  /// Launches the op on a GPU's memory. Without it the op visits the host, which a plan cannot do.
  OpKernel cuda_forward{};
  /// One cotangent for each input, of that input's shape. Made of ops, it gives every higher order too.
  std::function<std::vector<Tensor>(const std::vector<Tensor>& inputs, const Tensor& output,
                                    const Tensor& cotangent)>
      vjp;
};

/// An op of your own, on floats of one type. It works wherever a built-in one does.
class CustomOp {
 public:
  explicit CustomOp(OpDefinition definition);

  Tensor operator()(const std::vector<Tensor>& inputs) const;
  template <std::convertible_to<Tensor>... Inputs>
  Tensor operator()(const Inputs&... inputs) const {
    return (*this)(std::vector<Tensor>{inputs...});
  }

 private:
  std::shared_ptr<const OpDefinition> definition_;
};

}  // namespace pullback
