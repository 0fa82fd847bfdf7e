#include <algorithm>
#include <cmath>
#include <map>

#include <pullback/tests/kernels/harness.h>

namespace pullback::test {
namespace {

using kernels::Random;

// The known answers for philox4x32 with 10 rounds, from the kat_vectors file of Random123.
TEST(Philox, GivesThePublishedAnswers) {
  using Words = std::vector<uint32_t>;
  const auto words = [](uint64_t key, uint64_t draw, uint64_t block) {
    const kernels::RandomBlock bits = kernels::philox(key, draw, block);
    return Words(std::begin(bits.word), std::end(bits.word));
  };
  EXPECT_EQ(words(0, 0, 0), (Words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(words(UINT64_MAX, UINT64_MAX, UINT64_MAX),
            (Words{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  EXPECT_EQ(words(0x299f31d0'a4093822, 0x03707344'13198a2e, 0x85a308d3'243f6a88),
            (Words{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST(Philox, UniformNumbersNeverReachZeroOrOne) {
  const kernels::RandomBlock bits{{0, 0, UINT32_MAX, UINT32_MAX}};
  EXPECT_GT(kernels::uniform_value<float>(bits, 0), 0);
  EXPECT_LT(kernels::uniform_value<float>(bits, 3), 1);
  EXPECT_GT(kernels::uniform_value<double>(bits, 0), 0);
  EXPECT_LT(kernels::uniform_value<double>(bits, 1), 1);
}

TEST(RandomKernel, UniformDrawsAreThePhiloxStream) {
  const Array state{DType::int64, {-0x123456789ABCDEF, 0x100000005}};
  for (const DType dtype : {DType::float32, DType::float64, DType::int64}) {
    for (const int64_t count : {0, 1, 2, 3, 4, 5, 64, 131, 1027}) {
      EXPECT_TRUE(
          matches_reference(Random{Random::Kind::uniform, dtype, count}, {state, unwritten(dtype, count)}));
    }
  }
}

TEST(RandomKernel, APermutationHoldsEachNumberOnce) {
  for (const int64_t count : {0, 1, 2, 7, 255, 256, 257, 3000}) {
    const Random kernel{Random::Kind::permutation, DType::int32, count};
    Arrays arrays{{DType::int64, {42, static_cast<Wide>(count)}}, unwritten(DType::int32, count)};
    EXPECT_TRUE(matches_reference(kernel, arrays));
    launch(kernel, arrays);
    std::ranges::sort(arrays[1].values);
    for (int64_t i = 0; i < count; ++i) ASSERT_EQ(arrays[1].values[i], i);
  }
}

/// Pearson's statistic, as standard deviations above its mean, for `cells` outcomes that should be equally
/// likely.
double excess_chi_squared(const std::map<int64_t, int>& counts, int cells, int draws) {
  double statistic = -draws;
  for (const auto& [outcome, count] : counts) statistic += 1.0 * count * count * cells / draws;
  return (statistic - (cells - 1)) / std::sqrt(2.0 * (cells - 1));
}

TEST(Permutation, EveryOrderOfAFewThingsIsEquallyLikely) {
  for (const auto& [size, orders] : {std::array{2, 2}, {3, 6}, {4, 24}, {5, 120}}) {
    constexpr int kDraws = 2400;
    std::map<int64_t, int> counts;
    for (int draw = 0; draw < kDraws; ++draw) {
      const kernels::Permutation order(7, draw, size);
      int64_t digits = 0;
      for (int i = 0; i < size; ++i) digits = digits * size + order.settle(order.scramble(i));
      ++counts[digits];
    }
    EXPECT_EQ(std::ssize(counts), orders);
    EXPECT_LT(excess_chi_squared(counts, orders, kDraws), 5) << size;
  }
}

TEST(Permutation, NeighboursLandInIndependentMinibatches) {
  constexpr int kSize = 2000, kBatches = 8, kDraws = 6400;
  std::map<int64_t, int> counts;
  for (int draw = 0; draw < kDraws; ++draw) {
    const kernels::Permutation order(7, draw, kSize);
    const auto batch = [&](int i) { return order.settle(order.scramble(i)) * kBatches / kSize; };
    ++counts[batch(0) * kBatches + batch(1)];
  }
  EXPECT_LT(excess_chi_squared(counts, kBatches * kBatches, kDraws), 5);
}

}  // namespace
}  // namespace pullback::test
