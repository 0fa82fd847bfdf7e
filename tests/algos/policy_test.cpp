#include <pullback/algos/policy.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

Tensor floats(const std::vector<float>& elements, const Shape& shape) {
  return tensor(elements, shape, device());
}

TEST(ActionScale, MapsOntoAsymmetricBoundsAndClips) {
  EXPECT_TRUE(
      close(ActionScale(Box(1, 2, 10))(floats({-3, -1, 0, 0.5, 1, 3}, {6, 1})), {2, 2, 6, 8, 10, 10}));
}

TEST(ActionScale, LeavesElementsWithoutTwoBoundsUnscaled) {
  constexpr float kLargest = std::numeric_limits<float>::max(), kNone = Box::kUnbounded;
  const ActionScale scale(Box({-kNone, 0, -kLargest}, {kNone, kNone, kLargest}));
  EXPECT_TRUE(close(scale(floats({5, 5, 5, -5, -5, -5}, {2, 3})), {5, 5, 5, -5, 0, -5}));
}

TEST(Policy, StandardisesAndThenChoosesTheLargestOutput) {
  const Policy policy = Policy::snapshot(
      {.network = Mlp("net", 1, {}, 3),
       .weights = {{"net.0.weight", floats({-1, 0, 1}, {1, 3})}, {"net.0.bias", floats({0, 1, 0}, {3})}},
       .action = Discrete(3),
       .standardization = Standardization{floats({10}, {1}), floats({0.5}, {1})}});
  EXPECT_TRUE(identical(policy(floats({7, 11.5, 13}, {3, 1})), floats({0, 1, 2}, {3, 1})));
  EXPECT_TRUE(identical(policy(floats({13}, {1})), floats({2}, {1})));
  EXPECT_TRUE(throws([&] { policy(floats({1, 2}, {2})); }, {"1 elements", "float32[2]"}));
}

}  // namespace
}  // namespace pullback::test
