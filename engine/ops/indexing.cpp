#include <pullback/engine/ops/rules.h>

namespace pullback {
namespace {

void require_indices(const char* op, const Tensor& x, const Tensor& indices) {
  if (!is_integer(indices.dtype()))
    rules::mismatch(op, x, indices, "do not go together: indices must be integers");
}

}  // namespace

Tensor take(const Tensor& x, const Tensor& indices, int axis) {
  require_indices("take", x, indices);
  const int at = x.shape().resolve(axis, "take");
  return apply(
      {Op::take, x.shape().replacing(at, at + 1, indices.shape()), x.dtype(), {x, indices}, {.axis = at}});
}

Tensor scatter_add(const Tensor& slices, const Tensor& indices, int axis, int64_t length) {
  require_indices("scatter_add", slices, indices);
  rules::require_domain("scatter_add", slices, kernels::Domain::real);
  if (length < 0) fail("scatter_add: the length ", length, " is negative");
  const int at = axis < 0 ? axis + slices.rank() - indices.rank() + 1 : axis, end = at + indices.rank();
  const Shape& shape = slices.shape();
  if (at < 0 || end > slices.rank() || shape.replacing(at, end, indices.shape()) != shape) {
    rules::mismatch("scatter_add", slices, indices,
                    text("do not have one slice for each index at axis ", axis));
  }
  return apply(
      {Op::scatter_add, shape.replacing(at, end, {length}), slices.dtype(), {slices, indices}, {.axis = at}});
}

Tensor flip(const Tensor& x, int axis) {
  const int64_t length = x.shape()[x.shape().resolve(axis, "flip")];
  return take(x, length - 1 - arange(length, DType::int64, x.device()), axis);
}

Node rules::put(const Tensor& array, const Tensor& indices, const Tensor& rows) {
  require_indices("write_rows", array, indices);
  require_same_dtype("write_rows", array, rows);
  const Shape expected = array.shape().replacing(array.shape().resolve(0, "write_rows"), 1, indices.shape());
  if (rows.shape() != expected)
    mismatch("write_rows", array, rows, text("do not fit: the rows must be ", expected));
  require_same_device("write_rows", array, indices);
  require_same_device("write_rows", array, rows);
  return {Op::put, array.shape(), array.dtype(), {array, indices, rows}};
}

}  // namespace pullback
