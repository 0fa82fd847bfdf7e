#include <cmath>

#include <pullback/engine/compile.h>
#include <pullback/engine/generator.h>
#include <pullback/nn/normalizer.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

Tensor column(const std::vector<float>& rows) { return tensor(rows, {std::ssize(rows), 1}, device()); }

TEST(Normalizer, ContinuesFromItsStateAndIsNotMovedByUse) {
  Normalizer trained({1}, device()), loaded({1}, device());
  trained.update(column({8, 12}));
  assign(loaded.state(), trained.state());
  EXPECT_TRUE(close(loaded(column({14})), {2}, 1e-6));
  EXPECT_TRUE(close(loaded.state()["mean"], {10}));
  EXPECT_TRUE(close(loaded.state()["variance"], {4}));
  loaded.update(column({16}));
  EXPECT_TRUE(close(loaded.state()["mean"], {12}));
  EXPECT_TRUE(close(loaded.state()["variance"], {32.0 / 3}));
}

TEST(Normalizer, UnevenPiecesFarFromZeroGiveTheStatisticsOfTheWhole) {
  Generator generator(1, "test", device());
  const Tensor rows = 1e4 + generator.normal({100, 1});
  double centre = 0, spread = 0;
  for (const double x : values(rows)) centre += x / 100;
  for (const double x : values(rows)) spread += (x - centre) * (x - centre) / 100;

  Normalizer normalizer({1}, device());
  auto update = compile([&](const Tensor& piece) { normalizer.update(piece); });
  for (const auto& [first, last] : {std::pair{0, 1}, {1, 34}, {34, 67}, {67, 100}})
    update(slice(rows, 0, first, last));
  EXPECT_TRUE(close(normalizer.state()["mean"], {centre}));
  EXPECT_TRUE(close(normalizer.state()["variance"], {spread}, 1e-10));
}

TEST(Normalizer, AConstantElementGivesZeroAndOutliersAreClipped) {
  Normalizer normalizer({1}, device());
  EXPECT_TRUE(close(normalizer(column({3})), {3}));
  normalizer.update(column({5, 5}));
  EXPECT_TRUE(close(normalizer(column({5, 6, 4, 500, -500})), {0, 0.2, -0.2, 10, -10}, 1e-6));
}

TEST(Normalizer, WorksInAnyUnit) {
  for (const double unit : {1e-30, 1e-7, 1.0, 1e12}) {
    Normalizer normalizer({1}, device());
    for (const float value : {8.0F, 12.0F}) normalizer.update(unit * column({value}));
    EXPECT_TRUE(close(normalizer(unit * column({14, 9})), {2, -0.5}, 1e-5)) << unit;
  }
}

TEST(Normalizer, KeepsTheFloorThatStoredWeightsWereLearnedWith) {
  Normalizer normalizer({1}, device());
  normalizer.update(column({-1e-4, 1e-4}));
  normalizer.state()["scale"].assign(cast(1 / sqrt(normalizer.state()["variance"] + 1e-8), DType::float32));
  for (int again = 0; again < 2; ++again) normalizer.update(column({-1e-4, 1e-4}));
  EXPECT_TRUE(close(normalizer(column({1e-4})), {std::sqrt(0.5)}, 1e-5));
}

TEST(Normalizer, IsNotSpoiledByEmptyMisshapenOrNonFiniteRows) {
  Normalizer normalizer({1}, device());
  normalizer.update(column({}));
  normalizer.update(column({8, 12}));
  EXPECT_TRUE(throws([&] { normalizer.update(transpose(column({1, 2}))); }, {"[1]", "[1, 2]"}));
  EXPECT_TRUE(throws<NonFiniteError>([&] { normalizer.update(column({1, NAN})); }, {"Normalizer"}));
  EXPECT_TRUE(close(normalizer.state()["count"], {2}));
  EXPECT_TRUE(close(normalizer(column({14})), {2}, 1e-6));
}

}  // namespace
}  // namespace pullback::test
