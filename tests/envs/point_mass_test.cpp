#include <fstream>

#include <nlohmann/json.hpp>

#include <pullback/envs/classic/point_mass.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

// The recordings are in float64, and our actions and observations in float32.
template <int kTaskSize>
void expect_trajectory(const nlohmann::json& recorded) {
  const auto task = recorded["context"].get<std::vector<float>>();
  std::vector<float> seen(4 + kTaskSize);
  const Out observation(seen.data(), std::ssize(seen));
  PointMass<kTaskSize> environment(/*noise=*/0);
  Rng rng;
  environment.set_task({task.data(), kTaskSize});
  environment.reset(rng, observation);
  EXPECT_EQ(seen, recorded["initial_observation"].get<std::vector<float>>());
  for (size_t t = 0; t < recorded["actions"].size(); ++t) {
    const auto action = recorded["actions"][t].get<std::vector<float>>();
    const Step step = environment.step({action.data(), 2}, rng, observation);
    auto expected = recorded["states"][t + 1].get<std::vector<double>>();
    expected.insert(expected.end(), task.begin(), task.end());
    ASSERT_TRUE(close(tensor(seen), expected, 1e-6)) << "step " << t;
    EXPECT_NEAR(step.reward, recorded["rewards"][t].get<double>(), 1e-6);
    EXPECT_EQ(step.terminated, recorded["done"][t].get<bool>());
  }
}

TEST(PointMass, FollowsTheAuthorsRecordings) {
  const nlohmann::json trajectories = nlohmann::json::parse(std::ifstream(POINT_MASS))["trajectories"];
  ASSERT_EQ(trajectories.size(), 8);
  for (const nlohmann::json& recorded : trajectories) {
    SCOPED_TRACE(recorded["name"].get<std::string>());
    (recorded["context"].size() == 2 ? expect_trajectory<2> : expect_trajectory<3>)(recorded);
  }
}

// Each of ten sub-steps adds 0.01 times noise of deviation 0.05 to a speed, and the last moves no position.
TEST(PointMass, HasFreshNoiseForEachAxisAndSubStep) {
  constexpr int kTrials = 20'000;
  PointMass<2> environment;
  Rng rng(1);
  float seen[6] = {};
  const float still[2] = {};
  double x_speed = 0, y_speed = 0, product = 0, x = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    environment.reset(rng, {seen, 6});
    environment.step({still, 2}, rng, {seen, 6});
    x += seen[0] * seen[0];
    x_speed += seen[1] * seen[1];
    y_speed += seen[3] * seen[3];
    product += seen[1] * seen[3];
  }
  const double kicks = kTrials * std::pow(0.01 * 0.05, 2), five_errors = 5 * std::sqrt(2.0 / kTrials);
  EXPECT_NEAR(x_speed / (10 * kicks), 1, five_errors);
  EXPECT_NEAR(y_speed / (10 * kicks), 1, five_errors);
  EXPECT_NEAR(product / (10 * kicks), 0, five_errors);
  EXPECT_NEAR(x / (285 * 1e-4 * kicks), 1, five_errors);  // 1² + 2² + ... + 9²
}

}  // namespace
}  // namespace pullback::test
