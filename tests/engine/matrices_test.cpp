#include <cmath>

#include <pullback/engine/generator.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

TEST(Cholesky, RecoversTheFactorThatAMatrixWasBuiltFromAndSolvesWithIt) {
  Generator generator(1, "factors", device());
  for (const DType dtype : {DType::float32, DType::float64}) {
    const double tolerance = dtype == DType::float32 ? 1e-4 : 1e-12;
    for (const int64_t n : {0, 1, 2, 7}) {
      const Tensor column = reshape(arange(n, dtype, device()), {n, 1}), row = transpose(column);
      const Tensor draws = generator.uniform({2, 3, n, n}, dtype), b = generator.normal({3, n, 4}, dtype);
      const Tensor lower = where(column < row, 0, draws + cast(column == row, dtype));
      EXPECT_TRUE(all_close(cholesky(matmul(lower, lower, {.b = true})), lower, tolerance));
      for (const bool transposed : {false, true}) {
        const Tensor x = solve_triangular(where(column < row, NAN, lower), b, transposed);
        EXPECT_TRUE(all_close(matmul(lower, x, {.a = transposed}), broadcast_to(b, {2, 3, n, 4}), tolerance));
      }
    }
  }
}

TEST(Cholesky, IsNaNForJustTheMatricesThatAreNotPositiveDefinite) {
  const Tensor factors = cholesky(reals({1, 2, 2, 1, 4, 0, 0, 9, 1, 1, 1, 1, 1, NAN, 0, 1}, {4, 2, 2}));
  EXPECT_TRUE(close(factors[1], {2, 0, 0, 3}));
  for (const int bad : {0, 2, 3}) EXPECT_TRUE(close(factors[bad], {NAN, NAN, NAN, NAN})) << bad;
}

TEST(Cholesky, AndItsSolveRefuseWrongShapesAndTypes) {
  const Tensor square = reals({1, 0, 0, 1}, {2, 2}), three = stack({square, square, square}, 0);
  EXPECT_TRUE(throws([] { cholesky(reals({1, 2}, {1, 2})); }, {"cholesky", "square", "[1, 2]"}));
  EXPECT_TRUE(throws([&] { cholesky(cast(square, DType::int32)); }, {"cholesky", "floats"}));
  EXPECT_TRUE(throws([&] { solve_triangular(reals({1}), square); }, {"solve_triangular", "square"}));
  EXPECT_TRUE(throws([&] { solve_triangular(square, reals({1, 2, 3})); }, {"float64[3]", "rows"}));
  EXPECT_TRUE(throws([&] { solve_triangular(square, cast(square, DType::float32)); }, {"differ in type"}));
  EXPECT_TRUE(throws([&] { solve_triangular(three, stack({square, square}, 0)); }, {"batch axes"}));
}

}  // namespace
}  // namespace pullback::test
