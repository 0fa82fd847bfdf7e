#include <pullback/autodiff/grad.h>
#include <pullback/nn/steps.h>
#include <pullback/tests/maml/families.h>
#include <pullback/tests/support/allocations.h>

namespace pullback::test {
namespace {

TEST(MetaLearningMemory, ReturnsToItsLevelAfterEachEagerIteration) {
  const auto meta_gradient = [](bool create_graph) {
    const Tensors start{{"t", tensor(1.0).requires_grad()}};
    Tensors w = start;
    for (int step = 0; step < 3; ++step)
      w = descend(w, grad(square(w["t"]), w, {.create_graph = create_graph}), 0.25);
    return std::pair{square(w["t"]).item(), grad(square(w["t"]), start["t"]).item()};
  };
  EXPECT_EQ(meta_gradient(false), std::pair(1.0 / 64, 1.0 / 4));
  const int64_t level = live_allocations();
  for (int iteration = 0; iteration < 10; ++iteration) {
    EXPECT_EQ(meta_gradient(true), std::pair(1.0 / 64, 1.0 / 32));
    EXPECT_EQ(live_allocations(), level);
  }
}

/// The blocks that are held between collecting and updating, in each iteration after the first few.
std::vector<int64_t> blocks_held(int64_t tasks) {
  std::vector<int64_t> held(6);
  const int64_t level = live_allocations();
  Maml maml(lines(), {.hidden = {6}, .tasks = tasks, .episodes = 4, .inner_steps = 2, .epochs = 1});
  iterate(maml, 2);
  for (int64_t& blocks : held) {
    maml.collect();
    blocks = live_allocations() - level;
    maml.update();
  }
  return held;
}

// A new plan would be kept too, so this also shows that episodes of other lengths need none.
TEST(MetaLearningMemory, GrowsWithNeitherTasksNorIterations) {
  const std::vector<int64_t> few = blocks_held(3);
  EXPECT_EQ(few, std::vector(few.size(), few[0]));
  EXPECT_EQ(blocks_held(30), few);
}

}  // namespace
}  // namespace pullback::test
