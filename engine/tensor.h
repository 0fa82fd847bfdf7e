#pragma once

#include <concepts>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <pullback/engine/device.h>
#include <pullback/engine/shape.h>

namespace pullback {

class Scalar;

namespace detail {
struct Node;
/// The value's bytes as a `dtype`. Throws in the name of `op` if an integer type cannot hold it exactly.
uint64_t bits_as(Scalar value, DType dtype, const char* op);
}  // namespace detail

/// A C++ number of any type, kept at full precision until it meets a tensor's type.
class Scalar {
 public:
  Scalar() = default;
  template <std::floating_point T>
  Scalar(T value) : real_(value), is_real_(true) {}
  template <std::integral T>
  Scalar(T value) : real_(static_cast<double>(value)), integer_(static_cast<int64_t>(value)) {}

 private:
  friend uint64_t detail::bits_as(Scalar value, DType dtype, const char* op);

  double real_ = 0;
  int64_t integer_ = 0;
  bool is_real_ = false;
};

/// A cheap handle to an immutable, contiguous array. Handles may be shared between threads.
class Tensor {
 public:
  /// Holds nothing until something is assigned to it.
  Tensor() = default;
  /// Copies `shape.count()` elements from host memory.
  Tensor(const void* data, const Shape& shape, DType dtype, Device device = {});

  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  /// Assignment changes what a handle holds, so `x[0] = y`, which would change nothing, does not compile.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;

  bool defined() const { return node_ != nullptr; }
  const Shape& shape() const;
  DType dtype() const;
  Device device() const;
  int rank() const { return shape().rank(); }
  int64_t count() const { return shape().count(); }

  /// Whether ops on this tensor are recorded for `grad`.
  bool tracked() const;
  /// The same value as a new, tracked leaf with no history. The name appears in messages.
  [[nodiscard]] Tensor requires_grad(std::string name = {}) const;

  /// The same value on another device. Nothing moves between devices but by this; gradients flow back through
  /// it.
  [[nodiscard]] Tensor to(Device target) const;

  /// The slice at `index` of the first axis.
  Tensor operator[](int64_t index) const;

  /// The value of a one-element tensor of any type.
  double item() const;
  /// A copy of the elements. `T` must be their type.
  template <class T>
  std::vector<T> to_vector() const {
    std::vector<std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>> values(count());
    copy_to(values.data(), dtype_of<T>);
    if constexpr (std::is_same_v<T, bool>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }
  /// The elements of a CPU tensor, in place. The view lasts as long as this handle holds the tensor.
  template <class T>
  std::span<const T> data() const& {
    return {static_cast<const T*>(host_data(dtype_of<T>)), static_cast<size_t>(count())};
  }
  template <class T>
  std::span<const T> data() const&& = delete;
  /// Fills `count() * size_of(dtype())` bytes of host memory. Throws unless the type is the one expected.
  void copy_to(void* host, DType expected) const;

  // The library's own way to and from the graph
  explicit Tensor(std::shared_ptr<const detail::Node> node) : node_(std::move(node)) {}
  const detail::Node& node() const;
  const std::shared_ptr<const detail::Node>& handle() const { return node_; }

 private:
  const void* host_data(DType expected) const;

  std::shared_ptr<const detail::Node> node_;
};

/// A tensor of rank 0. Its type is the value's: `tensor(2.0)` is float64 and `tensor(2.0F)` float32.
template <class T>
requires detail::is_element<T> Tensor tensor(T value, Device device = {}) {
  return {&value, {}, dtype_of<T>, device};
}

namespace detail {
void require_count(size_t values, const Shape& shape);
}

/// A copy of the values, which must fill the shape, with the last axis running fastest.
template <class T>
requires detail::is_element<T> Tensor tensor(std::span<const T> values, const Shape& shape,
                                             Device device = {}) {
  detail::require_count(values.size(), shape);
  return {values.data(), shape, dtype_of<T>, device};
}
template <class T>
Tensor tensor(const std::vector<T>& values, const Shape& shape, Device device = {}) {
  return tensor(std::span<const T>(values), shape, device);
}
template <class T>
Tensor tensor(std::initializer_list<T> values, const Shape& shape, Device device = {}) {
  return tensor(std::span<const T>(values), shape, device);
}
/// Without a shape, a vector on the CPU.
template <class T>
Tensor tensor(const std::vector<T>& values) {
  return tensor(values, {std::ssize(values)});
}
template <class T>
Tensor tensor(std::initializer_list<T> values) {
  return tensor(values, {std::ssize(values)});
}

/// "float32[4, 3]"
std::string describe(const Tensor& x);
/// Prints the elements, eliding the middle of long axes, and then the type and shape unless the rank is 0.
std::ostream& operator<<(std::ostream& out, const Tensor& x);

/// While one of these lives, this thread's ops are not recorded and their results are constants.
class NoGrad {
 public:
  /// `NoGrad(false)` turns recording back on, inside another's scope.
  [[nodiscard]] explicit NoGrad(bool active = true);
  NoGrad(const NoGrad&) = delete;
  NoGrad& operator=(const NoGrad&) = delete;
  ~NoGrad();

  static bool active();

 private:
  bool previous_;
};

}  // namespace pullback
