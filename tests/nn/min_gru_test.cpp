#include <pullback/nn/min_gru.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

TEST(MinGru, OneStepFollowsItsFormula) {
  const Tensors weights{{"m.embedding.0.weight", reals({2}, {1, 1})}, {"m.embedding.0.bias", reals({-1})},
                        {"m.gate.0.weight", reals({0.5}, {1, 1})},    {"m.gate.0.bias", reals({-2})},
                        {"m.candidate.0.weight", reals({3}, {1, 1})}, {"m.candidate.0.bias", reals({1})}};
  const auto [output, state] = MinGru("m", 1, 1)(weights, reals({1.5}, {1, 1}), reals({4}, {1, 1}), {});
  const double gate = 1 / (1 + std::exp(1.0)), next = gate * 7 + (1 - gate) * 4;
  EXPECT_TRUE(close(state, {next}));
  EXPECT_TRUE(close(output, {1.5, next, 7 - next}));
}

TEST(MinGru, AScanOverSequencesIsItsStepsWithTheirRestarts) {
  constexpr int64_t kSteps = 9, kSequences = 4;
  Generator generator(1, "memory", device());
  const Network network("m", 3, 13, MinGru("m", 3, 5));
  const Tensors weights = network.init(generator);
  const Tensor x = generator.normal({kSteps, kSequences, 3}),
               starts = generator.uniform({kSteps, kSequences}) < 0.3;
  Tensor state = generator.normal({kSequences, 5});
  const auto [outputs, last] = network.apply(weights, reshape(x, {-1, 3}), state, starts);
  for (int64_t step = 0; step < kSteps; ++step) {
    const auto one = network.apply(weights, x[step], where(expand_dims(starts[step], 1), 0, state));
    EXPECT_TRUE(all_close(reshape(outputs, {kSteps, kSequences, -1})[step], one.output, 1e-5)) << step;
    state = one.state;
  }
  EXPECT_TRUE(all_close(last, state, 1e-5));
}

}  // namespace
}  // namespace pullback::test
