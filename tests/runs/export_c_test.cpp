#include <iomanip>

#include <pullback/algos/ppo.h>
#include <pullback/envs/built_in.h>
#include <pullback/runs/export_c.h>
#include <pullback/runs/train.h>
#include <pullback/tests/runs/random_policy.h>
#include <pullback/tests/runs/scratch.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

using ExportC = InScratchFolder;

constexpr const char* kPlayer = R"(
#include "policy.h"
#include "policy.h"
#include "other.h"
#include <stdio.h>

int main(void) {
  float observation[POLICY_OBSERVATION_SIZE], action[POLICY_ACTION_SIZE], other[OTHER_2_ACTION_SIZE];
  for (;;) {
    for (int i = 0; i < POLICY_OBSERVATION_SIZE; ++i) {
      if (scanf("%f", &observation[i]) != 1) return 0;
    }
    policy_act(observation, action);
    Other_2_act(observation, other);
    for (int i = 0; i < POLICY_ACTION_SIZE; ++i) {
      if (action[i] != other[i]) return 1;
      printf("%.9g\n", (double)action[i]);
    }
  }
}
)";

/// Exports the policy under two names, compiles both into one strict C99 program, and returns its actions.
std::vector<double> actions_in_c(const Policy& policy, const Tensor& observations) {
  write("policy.h", to_c_header(policy));
  write("other.h", to_c_header(policy, "Other_2"));
  write("player.c", kPlayer);
  std::string input;
  for (const double x : values(observations)) input += text(std::setprecision(9), x, '\n');
  write("observations", input);
  EXPECT_EQ(
      std::system("'" COMPILER "' -x c -std=c99 -pedantic -Wall -Wextra -Wconversion -Wdouble-promotion "
                  "-Wshadow -Werror player.c -o player -lm && ./player <observations >actions"),
      0);
  std::ifstream actions("actions");
  return {std::istream_iterator<double>(actions), {}};
}

TEST_F(ExportC, ActsAsThePolicyDoes) {
  Generator generator(1);
  for (const Policy& policy : random_policies(generator)) {
    const Tensor observations = concatenate({generator.normal({100, 3}), 10 * generator.normal({20, 3})}, 0);
    EXPECT_TRUE(close(policy(observations), actions_in_c(policy, observations), 1e-5));
  }
}

TEST_F(ExportC, ATrainedPolicyKeepsItsBoundsOnAWildObservation) {
  for (const bool normalize : {false, true}) {
    Envs envs = built_in_environment("Pendulum-v1").make(4, {.seed = 1});
    Ppo ppo(envs.spec(), {.hidden = {16},
                          .activation = Activation::relu,
                          .rollout = 32,
                          .lr = 0.01,
                          .normalize_observations = normalize});
    train(ppo, envs, {.steps = 512});
    const Tensor observations = tensor<float>({1, 0, 1000, 1, 0, -1000, 1, 0, 0}, {3, 3});
    const std::vector<double> actions = actions_in_c(ppo.policy(), observations);
    EXPECT_TRUE(close(ppo.policy()(observations), actions, 1e-5));
    for (const double action : actions) EXPECT_LE(std::abs(action), 2);
  }
}

TEST_F(ExportC, RefusesANameThatIsNotAnIdentifier) {
  Generator generator(1);
  const Policy policy = random_policies(generator)[0];
  for (const char* name : {"", "2nd", "my-policy", "a b", "_hidden"})
    EXPECT_TRUE(throws<InputError>([&] { to_c_header(policy, name); }, {"C identifier"}));
}

}  // namespace
}  // namespace pullback::test
