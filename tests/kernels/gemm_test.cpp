#include <bit>
#include <cmath>

#include <pullback/kernels/bfloat16.h>
#include <pullback/tests/kernels/harness.h>

namespace pullback::test {
namespace {

using kernels::Gemm;

/// Small whole numbers, so that every order of summation gives exactly the reference's result.
Arrays exact_operands(const Gemm& gemm, Sampler& sampler) {
  const int64_t outputs = gemm.batch * gemm.m * gemm.n;
  Arrays arrays{sampler.whole(gemm.dtype, gemm.batch * gemm.m * gemm.k),
                sampler.whole(gemm.dtype, gemm.batch * gemm.k * gemm.n)};
  if (gemm.addend != Gemm::Addend::none)
    arrays.push_back(sampler.whole(gemm.dtype, gemm.addend == Gemm::Addend::row ? gemm.n : outputs));
  if (gemm.reads_saved()) arrays.push_back(sampler.whole(gemm.dtype, outputs));
  arrays.push_back(gemm.resume ? sampler.whole(gemm.dtype, outputs)
                               : Array{gemm.dtype, std::vector<Wide>(outputs, NAN)});
  return arrays;
}

/// Tries a shape with every pair of transposes in both types, and a random epilogue for each.
void expect_shape_is_right(int64_t m, int64_t n, int64_t k, Sampler& sampler) {
  for (int variant = 0; variant < 8; ++variant) {
    const Gemm gemm{.dtype = kFloatTypes[variant / 4],
                    .batch = m * n * k < 2000 ? 1 + sampler.integer(3) : 1,
                    .m = m,
                    .n = n,
                    .k = k,
                    .transpose_a = (variant & 1) != 0,
                    .transpose_b = (variant & 2) != 0,
                    .addend = static_cast<Gemm::Addend>(sampler.integer(3)),
                    .finish = static_cast<Gemm::Finish>(sampler.integer(5)),
                    .resume = sampler.coin()};
    EXPECT_TRUE(
        matches_reference(gemm, exact_operands(gemm, sampler), gemm.finish == Gemm::Finish::tanh ? 8 : 0));
  }
}

TEST(GemmKernel, EveryEpilogueIsRightOnEveryPath) {
  Sampler sampler("epilogues");
  for (const auto& [m, n, k] : {std::array{9, 21, 3}, {5, 19, 5}, {5, 1, 40}, {11, 1, 2}, {3, 5, 0}}) {
    for (int variant = 0; variant < 2 * 2 * 2 * 3 * 5; ++variant) {
      const Gemm gemm{kFloatTypes[variant % 2],
                      2,
                      m,
                      n,
                      k,
                      variant / 2 % 2 == 1,
                      variant / 4 % 2 == 1,
                      static_cast<Gemm::Addend>(variant / 8 % 3),
                      static_cast<Gemm::Finish>(variant / 24),
                      sampler.coin()};
      ASSERT_TRUE(
          matches_reference(gemm, exact_operands(gemm, sampler), gemm.finish == Gemm::Finish::tanh ? 8 : 0));
    }
  }
}

TEST(GemmKernel, EveryTileAndTailIsRight) {
  Sampler sampler("tiles");
  for (int64_t n = 1; n <= 150; n += n < 20 ? 1 : 7) {
    for (const int64_t m : {int64_t{1}, 2 + n % 15}) {
      expect_shape_is_right(m, n, 1 + sampler.integer(4), sampler);
      expect_shape_is_right(m, n, 5, sampler);
    }
  }
}

TEST(GemmKernel, ShallowProductsOfManyRowsAreRight) {
  Sampler sampler("shallow");
  for (const int64_t n : {16, 48, 49, 64, 100})
    expect_shape_is_right(17 + sampler.integer(32), n, 1 + sampler.integer(4), sampler);
}

TEST(GemmKernel, ProductsLargeEnoughToFillAGpuAreRight) {
  Sampler sampler("large");
  for (const auto& [m, n, k] : {std::array{16'390, 12, 20}, {36, 12, 16'520}, {3, 68, 700}, {68, 1, 700}}) {
    for (const bool transpose_a : {false, true}) {
      const Gemm gemm{DType::float32,
                      1,
                      m,
                      n,
                      k,
                      transpose_a,
                      sampler.coin(),
                      Gemm::Addend::row,
                      Gemm::Finish::relu_slope,
                      sampler.coin()};
      EXPECT_TRUE(matches_reference(gemm, exact_operands(gemm, sampler)));
    }
  }
}

TEST(GemmKernel, EmptyProductsAreRight) {
  Sampler sampler("empty");
  for (const auto& [m, n, k] : {std::array{0, 3, 2}, {3, 0, 2}, {3, 19, 0}, {0, 0, 0}})
    expect_shape_is_right(m, n, k, sampler);
}

TEST(GemmKernel, NarrowProductsAreRight) {
  Sampler sampler("narrow");
  for (const auto& [m, n, k] : {std::array{1, 1, 1},
                                {7, 1, 67},
                                {6, 2, 64},
                                {5, 6, 131},
                                {2, 1, 2100},
                                {2, 2, 2048},
                                {2, 2, 2049},
                                {300, 3, 9},
                                {40, 15, 7}}) {
    expect_shape_is_right(m, n, k, sampler);
  }
}

TEST(GemmKernel, ProductsThatNeedSeveralPanelsAreRight) {
  Sampler sampler("panels");
  for (const auto& [m, n, k] :
       {std::array{390, 18, 3}, {3, 70, 200}, {33, 131, 50}, {2, 17, 800}, {32, 260, 25}})
    expect_shape_is_right(m, n, k, sampler);
}

TEST(GemmKernel, PackedProductsAreRightAtEveryEdge) {
  Sampler sampler("packed");
  for (const auto& [m, n, k] : {std::array{64, 128, 96}, {65, 131, 97}, {17, 145, 259}, {107, 129, 96}})
    expect_shape_is_right(m, n, k, sampler);
}

TEST(GemmKernel, KeepsTheTypesFullPrecision) {
  Sampler sampler("precision");
  for (const DType dtype : kFloatTypes) {
    for (const int64_t n : {1, 37}) {
      // A sum of k positive products is within k ulps, whatever its order.
      constexpr int64_t kRows = 9, kDepth = 30;
      const Arrays arrays{sampler.between(dtype, kRows * kDepth, 0, 1),
                          sampler.between(dtype, kDepth * n, 0, 1), unwritten(dtype, kRows * n)};
      EXPECT_TRUE(matches_reference(Gemm{dtype, 1, kRows, n, kDepth}, arrays, kDepth));
    }
  }
}

TEST(GemmKernel, AnInfinityOrNaNReachesOnlyItsRowOrColumn) {
  Sampler sampler("poison");
  for (int trial = 0; trial < 40; ++trial) {
    const Gemm gemm{
        .dtype = kFloatTypes[trial % 2],
        .m = 7,
        .n = sampler.among<int64_t>({1, 2, 19}),
        .k = 37,
        .transpose_a = sampler.coin(),
        .transpose_b = sampler.coin(),
        .finish = sampler.among({Gemm::Finish::none, Gemm::Finish::relu, Gemm::Finish::relu_slope})};
    Arrays arrays = exact_operands(gemm, sampler);
    std::vector<Wide>& operand = arrays[sampler.integer(2)].values;
    operand[sampler.integer(std::ssize(operand))] = sampler.among({NAN, INFINITY, -INFINITY});
    EXPECT_TRUE(matches_reference(gemm, arrays));
  }
}

/// Leaves about one element in three, as a ReLU might.
void thin_out(Array& array, Sampler& sampler) {
  for (Wide& value : array.values) value = sampler.integer(6) == 0 ? value : sampler.among({0.0, -0.0});
}

Gemm with_any_form(int64_t m, int64_t n, int64_t k, Sampler& sampler) {
  return {.dtype = DType::float32,
          .m = m,
          .n = n,
          .k = k,
          .transpose_a = sampler.coin(),
          .transpose_b = sampler.coin(),
          .addend = static_cast<Gemm::Addend>(sampler.integer(3)),
          .finish = static_cast<Gemm::Finish>(sampler.integer(5)),
          .resume = sampler.coin()};
}

TEST(GemmKernel, ProductsWithManyZerosAreRight) {
  Sampler sampler("zeros");
  std::vector<Gemm> gemms{with_any_form(390, 48, 32, sampler), with_any_form(32, 270, 33, sampler),
                          with_any_form(32, 48, 32, sampler)};
  gemms.back().batch = 2;
  for (int64_t n = 48; n <= 140; n += 4) {
    gemms.push_back(with_any_form(32 + sampler.integer(18), n + sampler.integer(2),
                                  sampler.among<int64_t>({32, 45, 64, 65, 100}), sampler));
  }
  for (const Gemm& gemm : gemms) {
    Arrays arrays = exact_operands(gemm, sampler);
    thin_out(arrays[0], sampler);
    EXPECT_TRUE(matches_reference(gemm, arrays, gemm.finish == Gemm::Finish::tanh ? 8 : 0));
  }
}

TEST(GemmKernel, ManyZerosHideNoInfinityOrNaN) {
  Sampler sampler("hidden");
  for (int trial = 0; trial < 16; ++trial) {
    Gemm gemm = with_any_form(33, 50, sampler.among<int64_t>({37, 64}), sampler);
    gemm.finish = Gemm::Finish::none;
    Arrays arrays = exact_operands(gemm, sampler);
    thin_out(arrays[0], sampler);
    std::vector<Wide>& operand = arrays[trial % 2].values;
    operand[trial < 4 ? std::ssize(operand) - 1 : sampler.integer(std::ssize(operand))] =
        sampler.among({NAN, INFINITY, -INFINITY});
    EXPECT_TRUE(matches_reference(gemm, arrays));
  }
}

TEST(GemmKernel, SkippingZerosChangesNoBit) {
  if (!on_host()) GTEST_SKIP() << "only the CPU skips zeros";
  Sampler sampler("skipping");
  constexpr int64_t kMany = 40, kFew = 3, kWidth = 100;
  // The second scale's products underflow, to zeros of either sign.
  for (const double scale : {1.0, 1e-30}) {
    Array a = sampler.between(DType::float32, kMany * kWidth, -scale, scale);
    thin_out(a, sampler);
    const Array b = sampler.between(DType::float32, kWidth * kWidth, -scale, scale);
    // A few rows are not worth it, and take the plain path.
    const auto first_rows = [&](int64_t rows) {
      Arrays arrays{{a.dtype, {a.values.begin(), a.values.begin() + rows * kWidth}},
                    b,
                    unwritten(a.dtype, rows * kWidth)};
      launch(Gemm{a.dtype, 1, rows, kWidth, kWidth}, arrays);
      std::vector<uint32_t> bits(kFew * kWidth);
      for (size_t i = 0; i < bits.size(); ++i)
        bits[i] = std::bit_cast<uint32_t>(static_cast<float>(arrays[2].values[i]));
      return bits;
    };
    EXPECT_EQ(first_rows(kMany), first_rows(kFew)) << scale;
  }
}

// Threads rely on this. Tiles of a few rows take other paths than the whole, which has several blocks.
TEST(GemmKernel, ComputingItTileByTileChangesNoBit) {
  if (!on_host()) GTEST_SKIP() << "only the CPU computes a part";
  Sampler sampler("parts");
  for (int trial = 0; trial < 8; ++trial) {
    Gemm gemm = with_any_form(70, trial < 4 ? 1100 : 192, trial < 4 ? 270 : 128, sampler);
    gemm.transpose_a = (trial & 1) != 0, gemm.transpose_b = (trial & 2) != 0;
    gemm.precision = trial == 2 || trial == 5 ? Precision::bfloat16 : Precision::float32;
    Arrays whole = exact_operands(gemm, sampler);
    for (int i = 0; i < 2; ++i) whole[i] = sampler.between(gemm.dtype, std::ssize(whole[i].values), -1, 1);
    Arrays tiled = whole;
    launch(gemm, whole);
    for (const kernels::Interval rows : {kernels::Interval{0, 9}, {9, 61}}) {
      for (const kernels::Interval columns : {kernels::Interval{0, 50}, {50, gemm.n - 50}}) {
        gemm.rows = rows, gemm.columns = columns;
        launch(gemm, tiled);
      }
    }
    EXPECT_TRUE(within_ulps(tiled.back(), whole.back(), 0)) << kernels::Kernel(gemm);
  }
}

TEST(GemmKernel, APartLeavesTheRestAlone) {
  if (!on_host()) GTEST_SKIP() << "only the CPU computes a part";
  Sampler sampler("rest");
  for (const int64_t k : {0, 3, 40, 100}) {
    Gemm gemm = with_any_form(70, 150, k, sampler);
    gemm.rows = {3, 65}, gemm.columns = {7, 135};
    EXPECT_TRUE(
        matches_reference(gemm, exact_operands(gemm, sampler), gemm.finish == Gemm::Finish::tanh ? 8 : 0));
  }
}

// Whole numbers up to 400 lose a bit or none, half of them in a tie, and their sums stay exact.
TEST(GemmKernel, InBfloat16RoundsBothOperandsInEveryForm) {
  Sampler sampler("bfloat16");
  for (const auto& [m, n, k] :
       {std::array{1, 1, 1}, {1, 70, 33}, {7, 3, 2}, {13, 67, 31}, {57, 81, 14}, {7, 65, 531}}) {
    for (int form = 0; form < 4; ++form) {
      Gemm gemm = with_any_form(m, n, k, sampler);
      gemm.transpose_a = (form & 1) != 0, gemm.transpose_b = (form & 2) != 0;
      gemm.batch = k < 20 ? 2 : 1;
      gemm.precision = Precision::bfloat16;
      if (gemm.finish == Gemm::Finish::tanh_slope)
        gemm.finish = Gemm::Finish::none;  // Its product could round.
      Arrays arrays = exact_operands(gemm, sampler);
      for (int i = 0; i < (k < 100 ? 2 : 1); ++i)
        arrays[i] = sampler.whole(gemm.dtype, std::ssize(arrays[i].values), -400, 400);
      EXPECT_TRUE(matches_reference(gemm, arrays, gemm.finish == Gemm::Finish::tanh ? 8 : 0));
    }
  }
}

TEST(GemmKernel, InBfloat16KeepsInfinitiesAndNaNAndDropsDenormals) {
  Sampler sampler("extremes");
  constexpr int64_t kCount = 200;
  for (const int side : {0, 1}) {
    Arrays arrays{{DType::float32, {1}}, {DType::float32, {1}}, unwritten(DType::float32, kCount)};
    arrays[side] = sampler.awkward(DType::float32, kCount);
    EXPECT_TRUE(matches_reference(Gemm{.dtype = DType::float32,
                                       .m = side == 0 ? kCount : 1,
                                       .n = side == 0 ? 1 : kCount,
                                       .k = 1,
                                       .precision = Precision::bfloat16},
                                  arrays));
  }
  // A NaN whose payload is all in the half that is dropped, and one that adding to would carry out of.
  for (const uint32_t nan : {0x7f80'0001U, 0x7fff'ffffU})
    EXPECT_TRUE(std::isnan(std::bit_cast<float>(kernels::rounded_to_bfloat16(nan))));
}

TEST(GemmKernel, SplittingTheDepthOfATransposedProductChangesNoBit) {
  if (!on_host()) GTEST_SKIP() << "only row blocks rely on this";
  Sampler sampler("split");
  for (const DType dtype : kFloatTypes) {
    for (const auto& [m, n] : {std::array{1, 1}, {64, 1}, {3, 64}, {40, 140}}) {
      const auto product = [&, m = m, n = n](const Arrays& operands, int64_t begin, int64_t end,
                                             const Array& c) {
        const auto rows = [&](const Array& x, int64_t width) {
          return Array{dtype, {x.values.begin() + begin * width, x.values.begin() + end * width}};
        };
        Arrays arrays{rows(operands[0], m), rows(operands[1], n), c};
        launch(
            Gemm{.dtype = dtype, .m = m, .n = n, .k = end - begin, .transpose_a = true, .resume = begin > 0},
            arrays);
        return arrays[2];
      };
      const Arrays operands{sampler.between(dtype, 97L * m, -1, 1), sampler.between(dtype, 97L * n, -1, 1)};
      const Array blank = unwritten(dtype, int64_t{m} * n);
      EXPECT_TRUE(within_ulps(product(operands, 96, 97, product(operands, 0, 96, blank)),
                              product(operands, 0, 97, blank), 0));
    }
  }
}

}  // namespace
}  // namespace pullback::test
