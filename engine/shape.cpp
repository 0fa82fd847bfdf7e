#include <algorithm>
#include <functional>
#include <numeric>

#include <pullback/engine/shape.h>
#include <pullback/kernels/error.h>

namespace pullback {

Shape::Shape(std::span<const int64_t> extents) {
  if (extents.size() > kMaxRank)
    fail("a shape has at most ", kMaxRank, " axes, but this one has ", extents.size());
  rank_ = static_cast<int>(extents.size());
  std::ranges::copy(extents, extents_.begin());
  int64_t room = kMaxCount;
  for (const int64_t extent : extents) {
    if (extent < kInferred) fail("shape ", *this, " has a negative extent");
    if (extent > room) fail("shape ", *this, " has more than 2^40 elements");
    if (extent > 1) room /= extent;
  }
}

int64_t Shape::count(int first, int last) const {
  return std::accumulate(begin() + first, begin() + last, int64_t{1}, std::multiplies<>());
}

int Shape::resolve(int axis, const char* op) const {
  if (axis < -rank_ || axis >= rank_) fail(op, ": shape ", *this, " has no axis ", axis);
  return axis < 0 ? axis + rank_ : axis;
}

Shape Shape::replacing(int first, int last, const Shape& middle) const {
  std::array<int64_t, size_t{2} * kMaxRank> joined{};
  int64_t* next = std::copy(begin(), begin() + first, joined.data());
  next = std::copy(middle.begin(), middle.end(), next);
  next = std::copy(begin() + last, end(), next);
  return Shape(std::span(joined.data(), next));
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) {
  out << '[';
  for (int axis = 0; axis < shape.rank(); ++axis) out << (axis == 0 ? "" : ", ") << shape[axis];
  return out << ']';
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << name_of(dtype); }

}  // namespace pullback
