#include <pullback/algos/replay.h>
#include <pullback/algos/rollout.h>
#include <pullback/engine/compile.h>
#include <pullback/tests/nn/plain_mlp.h>

namespace pullback::test {
namespace {

TEST(Rollout, NextValuesAreThoseOfWhereEachStepLed) {
  constexpr int64_t kEnvironments = 3;
  const auto value = [](const Tensor& observations) { return squeeze(2 * observations + 1, -1); };
  Generator generator(1, "test", device());
  for (const auto& [steps, share_truncated] :
       {std::pair{1, 0.0}, {50, 0.0}, {50, 0.1}, {50, 0.5}, {50, 1.0}}) {
    SCOPED_TRACE(text(steps, " steps, ", share_truncated, " truncated"));
    const Tensor numbers = zeros({kEnvironments}, DType::float32, device());
    Rollout rollout(steps, {{Box(1), Discrete(2)}, kEnvironments}, numbers, numbers);
    Tensor observations = generator.normal({kEnvironments, 1});
    std::vector<Tensor> expected;
    while (rollout.steps_left() > 0) {
      const Tensor next = generator.normal({kEnvironments, 1});
      const Tensor truncated = generator.uniform({kEnvironments}) < share_truncated;
      rollout.record_actions(observations, numbers, numbers);
      rollout.record_outcome({numbers, numbers > 0, truncated, next});
      expected.push_back(value(next));
      observations = where(expand_dims(truncated, 1), generator.normal({kEnvironments, 1}), next);
    }
    const auto next_values = [&](const Tensor& rows) {
      return rollout.next_values(value(rollout.observations()), rows, value);
    };
    EXPECT_TRUE(identical(compile(next_values)(rollout.bootstrap_rows()), stack(expected, 0)));
    EXPECT_TRUE(identical(next_values(rollout.bootstrap_rows()), stack(expected, 0)));
  }
}

/// What a buffer must give back, kept in the plainest way.
struct History {
  std::vector<Tensor> seen, next;

  /// Episodes end at random, and some environments are reset without a flag.
  void play(ExperienceBuffer& buffer, const BatchSpec& spec, Generator& generator, int64_t steps,
            bool is_compiled) {
    const Shape shape{spec.count, spec.observation.size()};
    const auto write = [&](const Tensor& observations, const Tensor& led_to, const Tensor& ended) {
      buffer.write(observations, {});
      buffer.write({sum(led_to, 1), zeros_like(ended), ended, led_to});
    };
    auto compiled = compile(write);
    Tensor observations = generator.normal(shape);
    for (int64_t step = 0; step < steps; ++step) {
      const Tensor draw = generator.uniform({spec.count}), led_to = generator.normal(shape);
      is_compiled ? compiled(observations, led_to, draw < 0.2) : write(observations, led_to, draw < 0.2);
      seen.push_back(observations);
      next.push_back(led_to);
      observations = where(expand_dims(draw < 0.3, 1), generator.normal(shape), led_to);
    }
  }
};

TEST(ExperienceBuffer, GivesBackItsLatestRowsWhateverItShares) {
  Generator generator(2, "test", device());
  Rng rng(2);
  for (int trial = 0; trial < 16; ++trial) {
    const int64_t count = 1 + rng.integer(4), steps = 1 + rng.integer(40);
    const bool stops = trial % 3 == 0;
    const int64_t capacity = stops ? steps * count : count + rng.integer(30);
    const BatchSpec spec{{Box(trial % 4 == 0 ? 3 : 16), Discrete(2)}, count};
    SCOPED_TRACE(text(steps, " steps of ", count, " in ", capacity));
    ExperienceBuffer buffer(
        capacity, stops ? ExperienceBuffer::WhenFull::stops : ExperienceBuffer::WhenFull::overwrites, spec,
        {}, device());
    History history;
    history.play(buffer, spec, generator, steps, trial % 2 == 1);

    const int64_t written = steps * count, first = std::max<int64_t>(written - capacity, 0);
    const Tensor held = first + arange(written - first, DType::int64, device());
    const Tensor next = concatenate(history.next, 0);
    EXPECT_TRUE(
        identical(buffer.at("observations", held % capacity), take(concatenate(history.seen, 0), held, 0)));
    EXPECT_TRUE(identical(buffer.at("next_observations", held % capacity), take(next, held, 0)));
  }
}

}  // namespace
}  // namespace pullback::test
