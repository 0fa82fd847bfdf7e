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
    const Policy policy =
        PlainPolicy{{{{9, -9}, {0, 0}}, {{1, 1, 1, 1}, {0, 0}}}, Activation::relu, action}.policy();
    std::vector<double> expected;
    for (const double status : {1, 1, 1, 2}) {
      expected.push_back(status);
      expected.insert(expected.end(), action.size(), NAN);
    }
    EXPECT_TRUE(close(tensor(actions_in_c(policy, observations, "-O2 -ffast-math")), expected));
  }
}

TEST_F(ExportC, KeepsOffsetsAndIntegersAsAFileDoesAndNamesStayText) {
  Policy::Live live = PlainPolicy{{{{-1, 1}, {0, 0}}}, Activation::relu, Discrete(2, -7)}.live();
  live.observation =
      Dict({{"*/ $ ^\n?"
             "?/",
             Box({}, {-1}, {1}, "float64")}});
  const Policy choosing = Policy::snapshot(live);
  const Policy counting = PlainPolicy{{{{1}, {0}}}, Activation::relu, Box({1}, {0}, {8}, "int64")}.policy();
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

/// A network of random ops, which its seed decides.
struct RandomProgram {
  static constexpr int64_t kWidth = 6;
  uint64_t seed;

  static Tensors init(Generator& generator) {
    return {{"actor.matrix", generator.normal({kWidth, kWidth}) / 3},
            {"actor.row", generator.normal({kWidth})}};
  }

  Tensor operator()(const Tensors& weights, const Tensor& x) const {
    const Tensor &matrix = weights["actor.matrix"], &row = weights["actor.row"];
    const auto table = [](const Tensor& a) { return reshape(a, {-1, 2, 3}); };
    const auto flat = [](const Tensor& a) { return reshape(a, {-1, kWidth}); };
    using T = const Tensor&;
    const std::vector<std::function<Tensor(T, T)>> ops{
        [&](T a, T) { return matmul(a, matrix); },
        [&](T a, T) { return relu(matmul(a, transpose(matrix)) + row); },
        [&](T a, T) { return tanh(matmul(a, matrix) + row); },
        [&](T a, T) { return a + row; },
        [](T a, T) { return tanh(a); },
        [](T a, T) { return relu(a); },
        [](T a, T b) { return a - b; },
        [](T a, T b) { return sin(a) * sigmoid(b) + cos(b); },
        [](T a, T b) { return log(1 + abs(a)) / sqrt(1 + square(b)); },
        [](T a, T b) { return where(a > 0, a * tanh(b), minimum(a, 0) * 0.1); },
        [](T a, T b) { return maximum(a, b) - mean(a, -1, true); },
        [](T a, T) { return softmax(a, -1); },
        [](T a, T b) {
          return concatenate({slice(a, 1, 4, 6), slice(b, 1, 1, 5)}, 1);
        },
        [](T a, T) {
          return take(a, tensor<int64_t>({5, 0, -2, 2, 2, 1}, {6}), 1);
        },
        [&](T a, T) {
          return flat(transpose(table(a), {0, 2, 1}));
        },
        [&](T a, T b) { return flat(table(a) - max(table(b), 1, true)); },
        [&](T a, T b) {
          return flat(tanh(matmul(matmul(table(a), transpose(table(b), {0, 2, 1})), table(a))));
        }};
    Rng rng(seed);
    std::vector results{x};
    const auto recent = [&] {
      return results.end()[-1 - rng.integer(std::min<int64_t>(std::ssize(results), 3))];
    };
    for (int i = 0; i < 24; ++i) {
      const Tensor a = recent(), b = recent();
      results.push_back(ops[rng.integer(std::ssize(ops))](a, b));
    }
    return results.back() + results[rng.integer(24)] + results.end()[-2];
  }
};

TEST_F(ExportC, AnyNetworkActsAsItsTensorsDoFromAFileAndInC) {
  Generator generator(2);
  for (uint64_t seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    const Network network("actor", RandomProgram::kWidth, RandomProgram::kWidth, RandomProgram{seed});
    const Tensors weights = network.init(generator);
    const Tensor observations = generator.normal({5, RandomProgram::kWidth});
    const std::vector<double> expected = values(network(weights, observations));
    Policy policy = Policy::snapshot({network, weights, Box(RandomProgram::kWidth)});
    EXPECT_TRUE(close(policy(observations), expected, 1e-4));
    if (seed % 20 != 0) continue;
    policy.save("policy");
    EXPECT_TRUE(close(tensor(actions_in_c(Policy::load("policy"), observations)), expected, 1e-4));
  }
}

Policy policy_of(const std::function<Tensor(const Tensor&)>& function) {
  struct Weightless {
    std::function<Tensor(const Tensor&)> f;
    static Tensors init(Generator&) { return {}; }
    Tensor operator()(const Tensors&, const Tensor& x) const { return f(x); }
  };
  return Policy::snapshot({Network("actor", 1, 1, Weightless{function}), {}, Box(1)});
}

TEST_F(ExportC, WhatFloatsCannotHoldIsRefusedAndNeverRounded) {
  const Policy hash =
      policy_of([](const Tensor& x) { return cast(cast(x, DType::int64) * 1'000'003 % 7, DType::float32); });
  EXPECT_EQ(hash(tensor({16.0F})).item(), 16'000'048 % 7);
  EXPECT_TRUE(throws<NonFiniteError>([&] { hash(tensor({17.0F})); }, {"too large"}));
  EXPECT_TRUE(throws<InputError>(
      [] { policy_of([](const Tensor& x) { return cast(cast(x, DType::float64) + 1e9, DType::float32); }); },
      {"float64"}));
  EXPECT_EQ(
      policy_of([](const Tensor& x) { return x + sum(slice(x, 1, 0, 0), 1, true); })(tensor({3.0F})).item(),
      3);

  const Policy vast = policy_of([](const Tensor& x) {
    return mean(exp(broadcast_to(x, {1, 300'000})), 1, true);
  });
  EXPECT_TRUE(throws<InputError>([&] { to_c_header(vast); }, {"bytes of stack"}));
}

/// Its action and its state are the sum of all that it has seen, times its weight.
struct RunningSum {
  static int64_t state_size() { return 1; }
  static Tensors init(Generator&) { return {{"actor.gain", full({1}, 2)}}; }
  Network::Result operator()(const Tensors& weights, const Tensor& x, const Tensor& state) const {
    const Tensor total = state + x * weights["actor.gain"];
    return {total, total};
  }
};

TEST_F(ExportC, APolicyWithMemoryCarriesItsStateFromAFileAndInC) {
  Generator generator(1);
  Policy::snapshot({Network("actor", 1, 1, RunningSum{}), RunningSum::init(generator), Box(1)})
      .save("policy");
  const Policy policy = Policy::load("policy");
  std::array<float, 1> state{}, action{};
  EXPECT_EQ(policy.act(std::array{1.0F}, action), Policy::Status::needs_state);
  for (const float seen : {1.0F, 2.0F, 4.0F})
    EXPECT_EQ(policy.step({&seen, 1}, state, action), Policy::Status::ok);
  EXPECT_EQ(action[0], 14);

  write("policy.h", to_c_header(policy));
  write("player.c", R"(#include "policy.h"
    int main(void) {
      float state[POLICY_STATE_SIZE] = {0}, action[1], seen;
      for (seen = 1; seen <= 4; seen *= 2) policy_step(&seen, state, action);
      return action[0] != 14;
    })");
  EXPECT_EQ(std::system("'" COMPILER "' -x c -std=c99 -Wall -Werror player.c -o player -lm && ./player"), 0);
}

TEST_F(ExportC, RefusesANameThatIsNotAnIdentifier) {
  Generator generator(1);
  const Policy policy = random_policies(generator)[0];
  for (const char* name : {"", "2nd", "my-policy", "a b", "_hidden"})
    EXPECT_TRUE(throws<InputError>([&] { to_c_header(policy, name); }, {"C identifier"}));
}

}  // namespace
}  // namespace pullback::test
