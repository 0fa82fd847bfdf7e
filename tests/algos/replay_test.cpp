#include <pullback/algos/noise.h>
#include <pullback/algos/replay.h>
#include <pullback/engine/compile.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

Tensor as_float32(const std::vector<double>& numbers, const Shape& shape) {
  return cast(reals(numbers, shape), DType::float32);
}

/// Records transitions `first` and `first + 1`, every field of which shows its number.
void record_pair(Replay& replay, double first) {
  const Tensor numbers = as_float32({first, first + 1}, {2}), column = expand_dims(numbers, 1);
  replay.record_actions(column, -column);
  replay.record_outcome({10 * numbers, numbers == first, numbers != first, column + 0.5});
}

TEST(Replay, DrawsWholeRowsEvenlyFromTheLatestThatWereFilled) {
  constexpr int64_t kCapacity = 5, kDraws = 2000;
  Replay replay(kCapacity, {{Box(1), Box(1)}, 2}, 1, device());
  EXPECT_TRUE(throws([&] { replay.sample(1); }, {"nothing has been recorded"}));
  auto sample = compile([&] { return replay.sample(kDraws); });
  for (int newest = 2; newest <= 12; newest += 2) {
    record_pair(replay, newest - 1);
    const Transitions batch = sample();
    const Tensor numbers = squeeze(batch.observations, 1);
    EXPECT_TRUE(identical(batch.actions, -batch.observations));
    EXPECT_TRUE(identical(batch.rewards, 10 * numbers));
    EXPECT_TRUE(identical(batch.terminated, cast(numbers, DType::int64) % 2 == 1));
    EXPECT_TRUE(identical(batch.next_observations, batch.observations + 0.5));
    const int kept = std::min<int>(newest, kCapacity);
    EXPECT_EQ(min(numbers).item(), newest - kept + 1);
    for (int number = newest - kept + 1; number <= newest; ++number) {
      EXPECT_NEAR(sum(numbers == number).item() / kDraws, 1.0 / kept, 0.056);  // Five standard errors at most
    }
  }
}

TEST(Replay, KeepsAWideObservationOnceUnlessItEndsAnEpisode) {
  Replay replay(1000, {{Box(24), Box(4)}, 8}, 1, device());
  const Tensor rows = ones({8, 24}, DType::float32, device()), no = zeros({8}, DType::boolean, device());
  for (int step = 1; step <= 100; ++step) {
    replay.record_actions(rows * step, slice(rows, 1, 0, 4));
    replay.record_outcome({sum(rows, 1), no, no, rows * (step % 25 == 0 ? -1 : step + 1)});
  }
  // Rows that were never written take no memory.
  EXPECT_EQ(sum(max(abs(replay.state()["next_observations"]), 1) > 0).item(), 4 * 8);
}

TEST(Replay, RefusesAValueThatIsNotFinite) {
  Replay replay(4, {{Box(1), Box(1)}, 2}, 1, device());
  EXPECT_TRUE(throws<NonFiniteError>([&] { record_pair(replay, 3e38); }, {"a reward"}));
  EXPECT_TRUE(throws<NonFiniteError>([&] { record_pair(replay, INFINITY); }, {"an observation"}));
  EXPECT_EQ(replay.recorded().item(), 0);
}

TEST(ExplorationNoise, RestartsOnlyWhereAnEpisodeEnded) {
  ExplorationNoise noise(
      {2, 1}, {.kind = NoiseKind::ornstein_uhlenbeck, .mean = 1, .std = 0, .attraction = 0.5}, 1, device());
  EXPECT_TRUE(close(noise.next(), {0.5, 0.5}));
  EXPECT_TRUE(close(noise.next(), {0.75, 0.75}));
  noise.reset(integers({1, 0}) == 1);
  EXPECT_TRUE(close(noise.next(), {0.5, 0.875}));
}

TEST(ExplorationNoise, HasItsStationaryVarianceAndIsIndependentAcrossElements) {
  // x' = 0.8 x + sqrt(0.25) 0.6 e settles at a variance of 0.09 / (1 - 0.64).
  ExplorationNoise noise(
      {4000, 2}, {.kind = NoiseKind::ornstein_uhlenbeck, .std = 0.6, .attraction = 0.8, .time_step = 0.25}, 1,
      device());
  Tensor value;
  for (int step = 0; step < 20; ++step) value = noise.next();
  EXPECT_TRUE(close(variance(value, 0), {0.25, 0.25}, 0.03));
  EXPECT_TRUE(close(mean(value * flip(value, 1)), {0}, 0.02));
}

TEST(ExplorationNoise, DecaysToItsFloor) {
  ExplorationNoise noise({4000, 1}, {.mean = 0.5, .std = 1, .decay = 0.5, .floor = 0.2}, 1, device());
  auto next = compile([&] {
    Tensor drawn = noise.next();
    noise.decay(tensor(true, device()));
    return drawn;
  });
  for (const double deviation : {1.0, 0.5, 0.25, 0.2, 0.2}) {
    EXPECT_TRUE(close(mean(square((next() - 0.5) / deviation)), {1}, 0.12));
  }
  EXPECT_TRUE(throws<InputError>(
      [] {
        ExplorationNoise({1, 1}, {.std = 0.1, .floor = 0.2}, 1);
      },
      {"noise_floor"}));
}

}  // namespace
}  // namespace pullback::test
