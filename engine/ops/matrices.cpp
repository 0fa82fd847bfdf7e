#include <pullback/engine/graph/full_precision.h>
#include <pullback/engine/ops/rules.h>

namespace pullback {
namespace {

Shape batch_of(const Tensor& x) { return x.shape().replacing(x.rank() - 2, x.rank(), {}); }

Tensor with_batch(const Tensor& x, const Shape& batch) {
  return broadcast_to(x, x.shape().replacing(0, x.rank() - 2, batch));
}

Shape joint_batch(const char* op, const Tensor& a, const Tensor& b) {
  const std::optional<Shape> batch = rules::broadcast(batch_of(a), batch_of(b));
  if (!batch) rules::mismatch(op, a, b, "have batch axes that cannot be broadcast together");
  return *batch;
}

void require_square(const char* op, const Tensor& x) {
  rules::require_domain(op, x, kernels::Domain::real);
  if (x.rank() < 2 || x.shape()[-1] != x.shape()[-2])
    fail(op, ": needs square matrices, but got ", describe(x));
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b, Transposed transposed, Precision precision) {
  rules::require_same_dtype("matmul", a, b);
  rules::require_domain("matmul", a, kernels::Domain::real);
  if (a.rank() == 0 || b.rank() == 0)
    rules::mismatch("matmul", a, b, "must both have an axis; use * to scale");
  const int64_t k = a.shape()[transposed.a && a.rank() > 1 ? -2 : -1];
  if (k != b.shape()[transposed.b || b.rank() == 1 ? -1 : -2])
    rules::mismatch("matmul", a, b, "differ in their inner extent");
  if (b.rank() == 1) return squeeze(matmul(a, expand_dims(b, 1), {.a = transposed.a}, precision), -1);
  if (a.rank() == 1) return squeeze(matmul(expand_dims(a, 0), b, {.b = transposed.b}, precision), -2);

  const int64_t m = a.shape()[transposed.a ? -1 : -2], n = b.shape()[transposed.b ? -2 : -1];
  if (a.rank() > 2 && b.rank() == 2 && !transposed.a) {
    // One tall product is faster than a batch that repeats b.
    const Tensor rows = reshape(a, {a.shape().count(0, a.rank() - 1), k});
    return reshape(matmul(rows, b, transposed, precision), a.shape().with(-1, n));
  }
  const Shape batch = joint_batch("matmul", a, b);
  if (a.dtype() != DType::float32 || FullPrecision::active()) precision = Precision::float32;
  return apply({Op::matmul,
                batch.replacing(batch.rank(), batch.rank(), {m, n}),
                a.dtype(),
                {with_batch(a, batch), with_batch(b, batch)},
                {.transpose_a = transposed.a, .transpose_b = transposed.b, .precision = precision}});
}

Tensor cholesky(const Tensor& a) {
  require_square("cholesky", a);
  return apply({Op::cholesky, a.shape(), a.dtype(), {a}});
}

Tensor solve_triangular(const Tensor& lower, const Tensor& b, bool transposed) {
  constexpr const char* kOp = "solve_triangular";
  require_square(kOp, lower);
  rules::require_same_dtype(kOp, lower, b);
  if (b.rank() == 0 || b.shape()[b.rank() == 1 ? 0 : -2] != lower.shape()[-1])
    rules::mismatch(kOp, lower, b, "differ in their number of rows");
  if (b.rank() == 1) return squeeze(solve_triangular(lower, expand_dims(b, 1), transposed), -1);
  const Shape batch = joint_batch(kOp, lower, b);
  const Tensor sides = with_batch(b, batch);
  return apply({Op::solve_triangular,
                sides.shape(),
                b.dtype(),
                {with_batch(lower, batch), sides},
                {.transpose_a = transposed}});
}

}  // namespace pullback
