#pragma once

#include <array>
#include <initializer_list>
#include <iosfwd>
#include <span>

#include <pullback/kernels/dtype.h>

namespace pullback {

/// A tensor's extents, outermost first.
class Shape {
 public:
  static constexpr int kMaxRank = 8;
  static constexpr int64_t kMaxCount = int64_t{1} << 40;
  static constexpr int64_t kInferred = -1;  ///< For `reshape` to fill in. No tensor has this extent.

  Shape() = default;
  Shape(std::initializer_list<int64_t> extents) : Shape(std::span(extents.begin(), extents.size())) {}
  explicit Shape(std::span<const int64_t> extents);

  int rank() const { return rank_; }
  /// The number of elements in axes [first, last), or in all of them.
  int64_t count(int first, int last) const;
  int64_t count() const { return count(0, rank_); }

  /// A negative axis counts from the end.
  int64_t operator[](int axis) const { return extents_[resolve(axis)]; }
  /// Turns a possibly negative axis into a position, or throws in the name of `op`.
  int resolve(int axis, const char* op = "shape") const;

  Shape with(int axis, int64_t extent) const { return replacing(resolve(axis), resolve(axis) + 1, {extent}); }
  /// This shape with `middle` in the place of axes [first, last).
  Shape replacing(int first, int last, const Shape& middle) const;

  const int64_t* begin() const { return extents_.data(); }
  const int64_t* end() const { return extents_.data() + rank_; }
  bool operator==(const Shape&) const = default;

 private:
  std::array<int64_t, kMaxRank> extents_{};
  int rank_ = 0;
};

std::ostream& operator<<(std::ostream& out, const Shape& shape);
std::ostream& operator<<(std::ostream& out, DType dtype);

}  // namespace pullback
