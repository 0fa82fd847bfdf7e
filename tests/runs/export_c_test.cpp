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
#include <string.h>

int main(void) {
  float observation[POLICY_OBSERVATION_SIZE], action[POLICY_ACTION_SIZE], other[OTHER_2_ACTION_SIZE];
  for (;;) {
    for (int i = 0; i < POLICY_OBSERVATION_SIZE; ++i) {
      if (scanf("%f", &observation[i]) != 1) return 0;
    }
    const int status = policy_act(observation, action);
    if (Other_2_act(observation, other) != status || memcmp(action, other, sizeof action) != 0) return 1;
    if (status != 0) printf("%d\n", status);
    for (int i = 0; i < POLICY_ACTION_SIZE; ++i) {
      printf("%.9g\n", (double)action[i]);
    }
  }
}
)";

/// Exports the policy under two names, compiles both into one strict C99 program, and returns its actions.
std::vector<double> actions_in_c(const Policy& policy, const Tensor& observations, const char* flags = "") {
  write("policy.h", to_c_header(policy));
  write("other.h", to_c_header(policy, "Other_2"));
  write("player.c", kPlayer);
  std::string input;
  for (const double x : values(observations)) input += text(std::setprecision(9), x, '\n');
  write("observations", input);
  EXPECT_EQ(
      std::system(
          text("'" COMPILER
               "' -x c -std=c99 -pedantic -Wall -Wextra -Wconversion -Wdouble-promotion -Wshadow -Werror ",
               flags, " player.c -o player -lm && ./player <observations >actions")
              .c_str()),
      0);
  std::ifstream actions("actions");
  std::vector<double> numbers;
  for (std::string word; actions >> word;) numbers.push_back(std::stod(word));
  return numbers;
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

TEST_F(ExportC, GivesNoActionForAnObservationThatIsNotFiniteOrOverflows) {
  const Tensor observations = tensor<float>({NAN, HUGE_VALF, -HUGE_VALF, 3e38}, {4, 1});
  for (const Space& action : {Space(Box(2, -1, 1)), Space(Discrete(2))}) {
    const Policy policy({{{{9, -9}, {0, 0}}, {{1, 1, 1, 1}, {0, 0}}}, Activation::relu, action});
    std::vector<double> expected;
    for (const double status : {1, 1, 1, 2}) {
      expected.push_back(status);
      expected.insert(expected.end(), action.size(), NAN);
    }
    EXPECT_TRUE(close(tensor(actions_in_c(policy, observations, "-O2 -ffast-math")), expected));
  }
}

TEST_F(ExportC, KeepsOffsetsAndIntegersAsAFileDoesAndNamesStayText) {
  Space whole = Box(1, 0, 8);
  whole.is_integer = true;
  const std::string spaces = R"({"observation": {"kind": "parts", "keys": ["*/ $ ^\n??/"], "parts": [
      {"kind": "box", "shape": [], "dtype": "float64"}]}, "action": {"kind": "discrete", "n": 2, "start": -7}})";
  const Policy choosing({.layers = {{{-1, 1}, {0, 0}}},
                         .activation = Activation::relu,
                         .action = Discrete(2, -7),
                         .spaces = spaces});
  const Policy counting({{{{1}, {0}}}, Activation::relu, whole});
  const Tensor observations = tensor<float>({-0.375, 0.2, 0.375}, {3, 1});
  for (const auto& [original, expected] :
       {std::pair(choosing, std::vector{-7.0, -6.0, -6.0}), {counting, {2, 5, 6}}}) {
    original.save("policy");
    const Policy policy = Policy::load("policy");
    std::vector<float> actions(3);
    EXPECT_EQ(policy.act(observations.data<float>(), actions), Policy::Status::ok);
    for (const Tensor& found :
         {tensor(actions), policy(observations), tensor(actions_in_c(policy, observations))})
      EXPECT_TRUE(close(found, expected));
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
