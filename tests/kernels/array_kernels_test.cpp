// Reductions, indexing, concatenation, scans and the check for finite values.
#include <cmath>

#include <pullback/tests/kernels/harness.h>

namespace pullback::test {
namespace {

using kernels::AxisView;
using kernels::Indexed;
using kernels::Reduce;

TEST(ReduceKernel, SumsAndMaximaAreRightForEveryTypeAndShape) {
  Sampler sampler("reductions");
  std::vector<AxisView> views{{0, 3, 2}, {2, 3, 0}, {2, 0, 3}, {2, 0, 1}, {1, 5003, 1}, {2, 70, 83}};
  for (const int64_t length : {1, 2, 15, 32, 33, 64, 100}) {
    for (const int64_t inner : {1, 3, 16, 21}) views.push_back({1 + sampler.integer(3), length, inner});
  }
  for (const AxisView& view : views) {
    for (const DType dtype : kAllTypes) {
      const Arrays arrays{sampler.whole(dtype, view.outer * view.length * view.inner, -900, 100),
                          sampler.whole(dtype, view.outer * view.inner)};
      for (const Reduce::Kind kind : {Reduce::Kind::sum, Reduce::Kind::max}) {
        if (kind == Reduce::Kind::sum ? dtype == DType::boolean : view.length == 0) continue;
        EXPECT_TRUE(matches_reference(Reduce{kind, dtype, view, sampler.coin()}, arrays));
      }
    }
  }
}

TEST(ReduceKernel, AnExtremeValueCountsWhereverItIs) {
  constexpr int64_t kLength = 87;
  for (const DType dtype : kFloatTypes) {
    for (const Wide extreme : {NAN, INFINITY, -INFINITY}) {
      Array diagonal{dtype, std::vector<Wide>(kLength * kLength, -1)};
      for (int64_t i = 0; i < kLength; ++i) diagonal.values[i * kLength + i] = extreme;
      for (const Reduce::Kind kind : {Reduce::Kind::sum, Reduce::Kind::max}) {
        for (const AxisView view : {AxisView{kLength, kLength, 1}, {1, kLength, kLength}}) {
          EXPECT_TRUE(matches_reference(Reduce{kind, dtype, view}, {diagonal, unwritten(dtype, kLength)}));
        }
      }
    }
  }
}

TEST(ReduceKernel, ALongSumDoesNotDrift) {
  // Added one after another, these are off by more than a thousand ulps.
  constexpr int64_t kLength = 100'000;
  const Array tenths{DType::float32, std::vector<Wide>(kLength, 0.1F)};
  EXPECT_TRUE(matches_reference(Reduce{Reduce::Kind::sum, DType::float32, {1, kLength, 1}},
                                {tenths, unwritten(DType::float32, 1)}, 16));
}

Arrays indexed_arguments(const Indexed& kernel, Sampler& sampler) {
  const auto [outer, length, inner] = kernel.view;
  const Array array = sampler.whole(kernel.dtype, outer * length * inner, -99, 99);
  const Array slices = sampler.whole(kernel.dtype, outer * kernel.count * inner, -99, 99);
  const Array indices = sampler.whole(kernel.index_dtype, kernel.count, -length, length - 1);
  if (kernel.kind == Indexed::Kind::take) return {array, indices, slices};
  if (kernel.kind == Indexed::Kind::scatter_add) return {slices, indices, array};
  return {array, indices, slices, unwritten(kernel.dtype, outer * length * inner)};
}

TEST(IndexedKernel, IsRightWithDuplicateAndNegativeIndicesAndFailsOutOfRange) {
  Sampler sampler("indexed");
  for (int trial = 0; trial < 300; ++trial) {
    const auto kind = static_cast<Indexed::Kind>(trial % 3);
    const Indexed kernel{
        kind,
        kAllTypes[sampler.integer(kind == Indexed::Kind::scatter_add ? 2 : 5)],
        sampler.among({DType::int32, DType::int64}),
        {1 + sampler.integer(3), 1 + sampler.integer(6), sampler.among<int64_t>({1, 2, 3, 4, 8, 17})},
        trial < 24 ? sampler.among<int64_t>({128, 129, 300}) : sampler.integer(10)};
    Arrays arrays = indexed_arguments(kernel, sampler);
    ASSERT_TRUE(matches_reference(kernel, arrays));
    if (kernel.count == 0) continue;
    arrays[1].values[sampler.integer(kernel.count)] =
        sampler.among<int64_t>({kernel.view.length, -kernel.view.length - 1, INT32_MAX, INT32_MIN});
    ASSERT_FALSE(launch(kernel, arrays));
  }
}

TEST(IndexedKernel, PutsInPlace) {
  const Indexed put{Indexed::Kind::put, DType::float32, DType::int64, {1, 3, 2}, 3};
  Arrays arrays{{DType::float32, {1, 2, 3, 4, 5, 6}},
                {DType::int64, {2, 0, -1}},
                {DType::float32, {7, 8, 9, 10, 11, 12}}};
  ASSERT_TRUE(launch(put, arrays, {0, 1, 2, 0}));
  EXPECT_EQ(arrays[0].values, (std::vector<Wide>{9, 10, 3, 4, 11, 12}));
}

TEST(ConcatenateKernel, JoinsAnyNumberOfPartsEmptyOnesIncluded) {
  Sampler sampler("parts");
  for (const DType dtype : kAllTypes) {
    for (const int parts : {1, 2, 5, 150}) {
      kernels::Concatenate kernel{.rows = sampler.integer(5)};
      Arrays arrays;
      int64_t total = 0;
      for (int part = 0; part < parts; ++part) {
        const int64_t width = sampler.integer(7);
        kernel.row_bytes.push_back(width * size_of(dtype));
        arrays.push_back(sampler.awkward(dtype, kernel.rows * width));
        total += kernel.rows * width;
      }
      arrays.push_back(unwritten(dtype, total));
      EXPECT_TRUE(matches_reference(kernel, arrays));
    }
  }
}

TEST(ScanKernel, IsRightInBothDirections) {
  Sampler sampler("scans");
  for (const DType dtype : kFloatTypes) {
    for (const auto& [length, width] : {std::array<int64_t, 2>{0, 3}, {3, 0}, {1, 5}, {40, 1}, {9, 35}}) {
      for (const bool reverse : {false, true}) {
        const int64_t count = length * width;
        const Arrays arrays{sampler.between(dtype, count, -1, 1), sampler.awkward(dtype, count),
                            unwritten(dtype, count)};
        EXPECT_TRUE(matches_reference(kernels::Scan{dtype, length, width, reverse}, arrays));
      }
    }
  }
}

TEST(CheckFiniteKernel, FailsForAnInfinityOrNaNAnywhereAndForNothingElse) {
  for (const DType dtype : kFloatTypes) {
    EXPECT_TRUE(matches_reference(kernels::CheckFinite{dtype, 0}, {unwritten(dtype, 0)}));
    for (const Wide value : extremes(dtype)) {
      for (const int position : {0, 17, 66}) {
        Array array = unwritten(dtype, 67);
        array.values[position] = value;
        EXPECT_TRUE(matches_reference(kernels::CheckFinite{dtype, 67}, {array}));
      }
    }
  }
}

}  // namespace
}  // namespace pullback::test
