#pragma once

#include <optional>

#include <pullback/engine/tensor.h>

// The operations on tensors, with NumPy's names and rules, and three differences that catch mistakes:
//  - Types never mix: float32 with float64 is an error, and cast() is the way between them.
//  - Operands of different rank may not all be stretched, so [N, 1] against [N] is an error.
//  - No axis is ever guessed.
namespace pullback {

/// A tensor, a variable, or a C++ number that takes the other operand's type.
class Operand {
 public:
  template <std::convertible_to<Tensor> T>
  Operand(const T& tensor) : tensor_(tensor) {}
  template <class T>
  requires std::is_arithmetic_v<T> Operand(T number) : number_(number) {}

  bool is_number() const { return number_.has_value(); }
  const Tensor& tensor() const { return tensor_; }
  /// The tensor, or the number as one.
  Tensor as(DType dtype, Device device, const char* op) const;

 private:
  Tensor tensor_;
  std::optional<Scalar> number_;
};

/// One axis, several, or by default all. Negative axes count from the end.
struct Axes {
  Axes() = default;
  Axes(int axis) : listed(std::vector{axis}) {}
  /// `max(x, 0.5)` and `sum(x, true)` are slips for `maximum` and `keepdims`.
  template <class T>
  requires std::is_floating_point_v<T> || std::is_same_v<T, bool> Axes(T)
  = delete;
  Axes(std::initializer_list<int> axes) : listed(axes) {}
  Axes(std::vector<int> axes) : listed(std::move(axes)) {}

  std::optional<std::vector<int>> listed;
};

// Creation

/// Every element has one value. Unlike `tensor`, these do not take their type from it.
Tensor full(const Shape& shape, Scalar value, DType dtype = DType::float32, Device device = {});
inline Tensor zeros(const Shape& shape, DType dtype = DType::float32, Device device = {}) {
  return full(shape, 0, dtype, device);
}
inline Tensor ones(const Shape& shape, DType dtype = DType::float32, Device device = {}) {
  return full(shape, 1, dtype, device);
}
inline Tensor full_like(const Tensor& x, Scalar value) {
  return full(x.shape(), value, x.dtype(), x.device());
}
inline Tensor zeros_like(const Tensor& x) { return full_like(x, 0); }
/// 0, 1, ... count - 1
Tensor arange(int64_t count, DType dtype = DType::int64, Device device = {});
/// The identity matrix.
Tensor eye(int64_t size, DType dtype = DType::float32, Device device = {});

// Elementwise

Tensor operator-(const Tensor& x);
Tensor abs(const Tensor& x);
Tensor floor(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor exp(const Tensor& x);
Tensor log(const Tensor& x);
Tensor log1p(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
Tensor relu(const Tensor& x);
/// Denormal values become 0, because arithmetic on them is slow. Its derivative is 1.
Tensor flush_tiny(const Tensor& x);
Tensor operator+(const Operand& a, const Operand& b);
Tensor operator-(const Operand& a, const Operand& b);
Tensor operator*(const Operand& a, const Operand& b);
Tensor operator/(const Operand& a, const Operand& b);
/// NumPy's `%` and `//`, for integers and floats. The remainder has the divisor's sign.
Tensor operator%(const Operand& a, const Operand& b);
Tensor floor_divide(const Operand& a, const Operand& b);
Tensor pow(const Operand& a, const Operand& b);
/// These two give NaN if either operand is.
Tensor maximum(const Operand& a, const Operand& b);
Tensor minimum(const Operand& a, const Operand& b);
Tensor operator<(const Operand& a, const Operand& b);
Tensor operator<=(const Operand& a, const Operand& b);
Tensor operator==(const Operand& a, const Operand& b);

/// These three take bool tensors.
Tensor operator!(const Tensor& x);
Tensor operator&(const Tensor& a, const Tensor& b);
Tensor operator|(const Tensor& a, const Tensor& b);
inline Tensor operator>(const Operand& a, const Operand& b) { return b < a; }
inline Tensor operator>=(const Operand& a, const Operand& b) { return b <= a; }
inline Tensor operator!=(const Operand& a, const Operand& b) { return !(a == b); }

/// At least one branch must be a tensor, to give the type.
Tensor where(const Tensor& condition, const Operand& a, const Operand& b);
/// Floats are cut towards zero and saturate; NaN becomes 0.
Tensor cast(const Tensor& x, DType dtype);
/// The same value, as a constant.
Tensor stop_gradient(const Tensor& x);
/// Throws `NonFiniteError` if `x` has an infinity or a NaN, naming `what` and the op where it arose. In a
/// compiled function the check runs on every call, and a call that fails it commits no `assign`.
void check_finite(const Tensor& x, std::string what);
/// Follows the recorded history of `x` back to the op where its NaN or infinity first arose, and says so in
/// a sentence. Returns an empty string if `x` is finite.
std::string non_finite_origin(const Tensor& x);

// Shapes

/// One extent may be -1, to take what is left. The result shares the input's memory.
Tensor reshape(const Tensor& x, const Shape& shape);
/// Removes an axis of extent 1.
Tensor squeeze(const Tensor& x, int axis);
/// Adds an axis of extent 1, at this position in the result.
Tensor expand_dims(const Tensor& x, int axis);
Tensor broadcast_to(const Tensor& x, const Shape& shape);
/// Reverses the axes, or puts them in the order given.
Tensor transpose(const Tensor& x, const Axes& order = {});
/// x[start:stop] along an axis. Negative bounds count from the end, and both are clamped to the axis.
Tensor slice(const Tensor& x, int axis, int64_t start, int64_t stop);
/// Joins them along an axis that they have. Their other extents must match.
Tensor concatenate(const std::vector<Tensor>& parts, int axis);
/// Joins tensors of one shape along a new axis.
Tensor stack(const std::vector<Tensor>& parts, int axis);

// Indexing

/// The slices of `x` at integer `indices` along an axis, whose place the indices' shape takes.
Tensor take(const Tensor& x, const Tensor& indices, int axis);
/// The reverse of `take`: adds each slice into an axis of `length` zeros, at its index.
Tensor scatter_add(const Tensor& slices, const Tensor& indices, int axis, int64_t length);
/// Reverses the order along an axis.
Tensor flip(const Tensor& x, int axis);

// Matrices, reductions and recurrences

/// Which of a product's operands to transpose.
struct Transposed {
  bool a = false, b = false;
};
/// NumPy's `@`. `transposed` swaps an operand's last two axes without moving it. `precision` holds
/// for float32 operands, and for the products in their derivatives too.
Tensor matmul(const Tensor& a, const Tensor& b, Transposed transposed = {},
              Precision precision = Precision::float32);
/// Slides `filters`, of [height, width, channels, filters], over `images`, of [count, height, width,
/// channels], without flipping them. `padding` zeros surround each image.
Tensor conv2d(const Tensor& images, const Tensor& filters, int64_t stride = 1, int64_t padding = 0);

/// The lower-triangular L with L Lᵀ = (a + aᵀ) / 2, for each matrix in the last two axes. It is all NaN for
/// one that is not positive definite. This and its solve are plain loops, meant for small matrices.
Tensor cholesky(const Tensor& a);
/// The x for which `matmul(lower, x, {.a = transposed})` is `b`. Nothing above the diagonal is read.
Tensor solve_triangular(const Tensor& lower, const Tensor& b, bool transposed = false);
/// The x for which `matmul(a, x)` is `b`, by elimination with pivoting. A singular `a` is a `NonFiniteError`.
Tensor solve(const Tensor& a, const Tensor& b);

/// Bools and bytes are added as int64.
Tensor sum(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
Tensor mean(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
/// The population variance, which is 0 for one element.
Tensor variance(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
/// These two give NaN if any element is.
Tensor max(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
Tensor min(const Tensor& x, const Axes& axes = {}, bool keepdims = false);
/// The position of the first maximum or the first NaN, as int64.
Tensor argmax(const Tensor& x, int axis, bool keepdims = false);

/// Which way `scan` runs.
enum class Direction { forward, reverse };
/// y[t] = x[t] + decay[t] y[t - 1] along the first axis; in reverse, with y[t + 1].
Tensor scan(const Tensor& x, const Operand& decay, Direction direction);
/// Running sums along an axis. Those of integers and bools are int64, and exact up to 2^53.
Tensor cumsum(const Tensor& x, int axis);

// Composed functions, whose derivatives are right to every order at large arguments and under -inf masks

inline Tensor square(const Tensor& x) { return x * x; }
/// `high` wins where the bounds cross, and a NaN stays.
inline Tensor clip(const Tensor& x, const Operand& low, const Operand& high) {
  return minimum(maximum(x, low), high);
}
Tensor sigmoid(const Tensor& x);
Tensor softplus(const Tensor& x);
/// The angle of the point (x, y), from -π to π. At the origin its derivatives are 0.
Tensor arctan2(const Tensor& y, const Tensor& x);
Tensor logsumexp(const Tensor& x, const Axes& axes, bool keepdims = false);
Tensor log_softmax(const Tensor& x, int axis);
Tensor softmax(const Tensor& x, int axis);

}  // namespace pullback
