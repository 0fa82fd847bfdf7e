#include <gtest/gtest.h>

#include <pullback/engine/cuda/schedule.h>
#include <pullback/engine/rng.h>

namespace pullback::test {
namespace {

using cuda::Grid;
using cuda::Region;

class Waves : public testing::Test {
 protected:
  Region bytes(size_t begin, size_t end) const { return Region(memory_).subspan(begin, end - begin); }

  /// Grids are numbered as they are made.
  Grid next_grid() { return {.queue = {}, .blocks = grids_++}; }
  void add(std::vector<Region> reads, std::vector<Region> writes, bool awaits_checks = false) {
    schedule_.add({{next_grid()}, false, std::move(reads), std::move(writes), awaits_checks});
  }

  std::vector<int> wave_of_each() const {
    std::vector<int> waves(grids_, -1);
    for (int wave = 0; wave < std::ssize(schedule_.waves()); ++wave) {
      for (const Grid& grid : schedule_.waves()[wave]) waves[grid.blocks] = wave;
    }
    return waves;
  }

  cuda::Schedule schedule_;

 private:
  char memory_[64] = {};
  int64_t grids_ = 0;
};

TEST_F(Waves, EachGridComesJustAfterTheLastThatItConflictsWith) {
  struct Access {
    Region read, write;
  };
  const auto overlap = [](Region a, Region b) {
    return std::max(a.data(), b.data()) < std::min(a.data() + a.size(), b.data() + b.size());
  };
  Rng rng(1);
  const auto any_region = [&] {
    const auto begin = static_cast<size_t>(rng.uniform(0, 56));
    return bytes(begin, begin + static_cast<size_t>(rng.uniform(0, 8)));
  };
  std::vector<Access> accesses;
  std::vector<int> expected;
  for (int i = 0; i < 300; ++i) {
    const Access mine{any_region(), any_region()};
    int wave = 0;
    for (int earlier = 0; earlier < i; ++earlier) {
      const auto [read, write] = accesses[earlier];
      if (overlap(write, mine.read) || overlap(write, mine.write) || overlap(read, mine.write))
        wave = std::max(wave, expected[earlier] + 1);
    }
    accesses.push_back(mine);
    expected.push_back(wave);
    add({mine.read}, {mine.write});
  }
  EXPECT_EQ(wave_of_each(), expected);
}

TEST_F(Waves, OnlyWhatCommitsOrOverwritesWaitsForACheck) {
  add({}, {bytes(0, 8)});
  schedule_.add_check(next_grid(), bytes(0, 8));
  add({}, {bytes(8, 16)});
  add({}, {bytes(16, 24)}, /*awaits_checks=*/true);
  add({}, {bytes(7, 8)});
  EXPECT_EQ(wave_of_each(), (std::vector{0, 1, 0, 2, 2}));
}

TEST_F(Waves, ARoutinesGridsFollowEachOtherUnlessAnyOrderWillDo) {
  schedule_.add({{next_grid(), next_grid()}, /*in_any_order=*/false, {bytes(8, 9)}, {bytes(0, 8)}, false});
  schedule_.add({{next_grid(), next_grid()}, /*in_any_order=*/true, {}, {bytes(8, 16)}, false});
  add({bytes(8, 16)}, {});
  EXPECT_EQ(wave_of_each(), (std::vector{0, 1, 2, 2, 3}));
}

}  // namespace
}  // namespace pullback::test
