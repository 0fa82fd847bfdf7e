#include <sys/resource.h>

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
    maml.collect(Collector::kUnlimited);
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

/// The sizes of a robot arm's task.
struct Arm {
  static Spec spec() {
    return {.observation = Box(39), .action = Box(4, -1, 1), .max_steps = 500, .task = Box(1, 0, 1)};
  }
  static void set_task(In) {}
  static void reset(Rng& rng, Out observation) {
    for (float& element : observation) element = static_cast<float>(rng.normal());
  }
  static Step step(In action, Rng& rng, Out observation) { return reset(rng, observation), Step{action[0]}; }
};

// It reads the process's peak, so it runs before the other long tests.
TEST(AtLength, MamlsMemoryIsLinearInTheInnerSteps) {
  const auto peak_megabytes = [](int64_t inner_steps) {
    Maml maml(environment([] { return Arm{}; }), {.hidden = {128, 128},
                                                  .tasks = 2,
                                                  .episodes = 1,
                                                  .inner_steps = inner_steps,
                                                  .inner_lr = 0.01,
                                                  .epochs = 1});
    iterate(maml, 2);
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    std::cout << inner_steps << " inner steps: " << usage.ru_maxrss / 1024 << " MB\n";
    return usage.ru_maxrss / 1024;
  };
  const long ten = peak_megabytes(10), twenty = peak_megabytes(20);
  EXPECT_LT(twenty, 500);
  EXPECT_LE(twenty, 2 * ten);
}

}  // namespace
}  // namespace pullback::test
