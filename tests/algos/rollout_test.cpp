#include <numeric>

#include <pullback/algos/ppo/next_values.h>
#include <pullback/algos/ppo/shuffler.h>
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
    const detail::NextValues finder(steps, kEnvironments, device());
    const auto next_values = [&](const Tensor& loose_ends) {
      return finder(rollout, value(rollout.observations()), loose_ends, value);
    };
    EXPECT_TRUE(identical(compile(next_values)(finder.loose_ends(rollout)), stack(expected, 0)));
    EXPECT_TRUE(identical(next_values(finder.loose_ends(rollout)), stack(expected, 0)));
  }
}

TEST(Shuffler, VisitsEveryRowOnceAnEpochInANewOrder) {
  detail::Shuffler shuffler(21, 1, device());
  auto next_rows = compile([&](int64_t count) { return shuffler.next_rows(count); });
  Numbers all(21);
  std::iota(all.begin(), all.end(), 0);
  Numbers previous = all;
  for (int epoch = 0; epoch < 3; ++epoch) {
    shuffler.begin_epoch();
    const Numbers order = values(concatenate({next_rows(10), next_rows(10), next_rows(1)}, 0));
    EXPECT_TRUE(std::ranges::is_permutation(order, all));
    EXPECT_NE(order, previous);
    previous = order;
  }
}

}  // namespace
}  // namespace pullback::test
