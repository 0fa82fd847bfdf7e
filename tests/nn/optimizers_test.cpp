#include <cmath>

#include <pullback/engine/compile.h>
#include <pullback/nn/optimizers.h>
#include <pullback/nn/steps.h>
#include <pullback/tests/nn/plain_mlp.h>

namespace pullback::test {
namespace {

struct PlainElement {
  double weight = 0, first = 0, second = 0;
};

double plain_movement(const AdamOptions& options, PlainElement& element, double gradient, int step) {
  element.first = options.beta1 * element.first + (1 - options.beta1) * gradient;
  element.second = options.beta2 * element.second + (1 - options.beta2) * gradient * gradient;
  return element.first / (1 - std::pow(options.beta1, step)) /
         (std::sqrt(element.second / (1 - std::pow(options.beta2, step))) + options.epsilon);
}

double plain_movement(const SgdOptions& options, PlainElement& element, double gradient, int) {
  return element.first = options.momentum * element.first + gradient;
}

/// Steps one group's elements, and returns the sum of the squared gradients.
template <class Options>
double plain_step(const Options& options, std::vector<PlainElement>& elements, const Numbers& gradients,
                  int step, double progress) {
  double squares = 0;
  for (const double gradient : gradients) squares += gradient * gradient;
  const double norm = std::sqrt(squares), lr = (1 - progress) * options.lr.start + progress * options.lr.end;
  const double shrink = options.max_norm > 0 && norm > options.max_norm ? options.max_norm / norm : 1;
  for (size_t i = 0; i < elements.size(); ++i) {
    PlainElement& element = elements[i];
    const double movement =
        plain_movement(options, element, shrink * gradients[i] + options.l2 * element.weight, step);
    element.weight -= lr * (movement + options.weight_decay * element.weight);
  }
  return squares;
}

Numbers flattened(const Tensors& tensors, const std::string& prefix) {
  Numbers all;
  for (const auto& [name, part] : plain(tensors.starting_with(prefix)))
    all.insert(all.end(), part.begin(), part.end());
  return all;
}

/// Two groups, over steps whose gradients are now above the norm limits and now below them.
template <class Method, class Options>
void expect_plain_steps(const std::vector<Options>& options, DType dtype, bool compiled) {
  SCOPED_TRACE(text(dtype, compiled ? ", compiled" : ", eager"));
  constexpr int kSteps = 8;
  const double tolerance = dtype == DType::float64 ? 1e-12 : 2e-6;
  Generator generator(1, "test", device());
  const Variables weights = parameters({{"0.matrix", generator.normal({7, 5}, dtype)},
                                        {"0.scalar", generator.normal({}, dtype)},
                                        {"1.vector", generator.normal({3}, dtype)}});
  Method method({{weights.starting_with("0"), options[0]}, {weights.starting_with("1"), options[1]}});
  auto replay = compile([&](const Tensors& gradients) { return method.step(gradients); });
  std::vector<PlainElement> expected[2];
  for (int group = 0; group < 2; ++group) {
    for (const double weight : flattened(weights, text(group))) expected[group].push_back({weight});
  }

  for (int step = 1; step <= kSteps; ++step) {
    const double progress = static_cast<double>(step - 1) / kSteps, size = step % 2 == 0 ? 0.01 : 3;
    const Tensors gradients = weights.map([&](const std::string&, const Variable& weight) {
      return size * generator.normal(weight.shape(), dtype);
    });
    method.set_progress(progress);
    const Tensor norm = compiled ? replay(gradients) : method.step(gradients);
    double squares = 0;
    for (int group = 0; group < 2; ++group) {
      squares +=
          plain_step(options[group], expected[group], flattened(gradients, text(group)), step, progress);
      Numbers wanted;
      for (const PlainElement& element : expected[group]) wanted.push_back(element.weight);
      ASSERT_TRUE(close(reals(flattened(weights, text(group))), wanted, tolerance)) << "step " << step;
    }
    EXPECT_TRUE(close(norm, {std::sqrt(squares)}, tolerance));
  }
  EXPECT_EQ(method.steps(), kSteps);
}

template <class Method, class Options>
void expect_plain_steps(const std::vector<Options>& options) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    for (const bool compiled : {false, true}) expect_plain_steps<Method>(options, dtype, compiled);
  }
}

TEST(Adam, EachGroupFollowsThePaperWithItsOwnSettings) {
  expect_plain_steps<Adam, AdamOptions>(
      {{}, {.lr = linear(0.1, 0.01), .beta1 = 0.5, .beta2 = 0.9, .epsilon = 0.1}});
  expect_plain_steps<Adam, AdamOptions>({{.lr = linear(0.1, 0), .weight_decay = 0.3, .max_norm = 0.5},
                                         {.lr = 0.05, .beta1 = 0, .l2 = 0.2, .max_norm = 1}});
}

TEST(Sgd, EachGroupFollowsThePlainRuleWithItsOwnSettings) {
  expect_plain_steps<Sgd, SgdOptions>({{}, {.lr = linear(0.1, 0.01), .momentum = 0.9}});
  expect_plain_steps<Sgd, SgdOptions>(
      {{.lr = linear(0.1, 0), .momentum = 0.5, .weight_decay = 0.3, .max_norm = 0.5},
       {.lr = 0.05, .momentum = 0.5, .l2 = 0.2, .max_norm = 1}});
}

TEST(Adam, AReplayFollowsTheRateAndTheStepCount) {
  const Variables weights = parameters({{"w", reals({0})}});
  Adam adam(weights, {.lr = linear(0.1, 0), .epsilon = 0});
  auto step = compile([&] { adam.step({{"w", reals({1})}}); });
  for (const auto& [progress, expected] : {std::pair{0.0, -0.1}, {0.5, -0.15}, {1.0, -0.15}}) {
    adam.set_progress(progress);
    step();
    EXPECT_TRUE(close(weights["w"], {expected}));
  }
}

TEST(Adam, DecayAndL2DifferUnderAZeroGradient) {
  const auto after_one_step = [](const AdamOptions& options) {
    const Variables weights = parameters({{"w", reals({1})}});
    Adam(weights, options).step({{"w", reals({0})}});
    return weights["w"].read();
  };
  EXPECT_TRUE(close(after_one_step({.lr = 0.01, .weight_decay = 0.01}), {0.9999}));
  EXPECT_TRUE(close(after_one_step({.lr = 0.01, .l2 = 0.01}), {1 - 0.01 * 0.01 / (0.01 + 1e-8)}));
  EXPECT_TRUE(close(after_one_step({.epsilon = 0, .max_norm = 1}), {1}));
}

TEST(Adam, MomentsNeverBecomeDenormal) {
  const Variables weights = parameters({{"w", ones({1}, DType::float32, device())}});
  Adam adam(weights, {.beta1 = 0.01, .beta2 = 0.01});
  for (int step = 0; step < 25; ++step) {
    adam.step({{"w", full_like(weights["w"], step == 0 ? 1 : 0)}});
    for (const char* moment : {"mean.w", "square.w"})
      EXPECT_NE(std::fpclassify(static_cast<float>(adam.state()[moment].item())), FP_SUBNORMAL);
  }
}

TEST(Optimizer, WrongGradientsAreRefusedAndChangeNothing) {
  const Variables weights = parameters({{"a", reals({1, 2})}, {"b", reals({3})}});
  Adam adam({{weights.starting_with("a")}, {weights.starting_with("b")}});
  const Tensor a = reals({1, 1}), b = reals({1});
  adam.step({{"a", a}, {"b", b}});
  const PlainWeights weights_before = plain(weights), state_before = plain(adam.state());

  const std::function<void(const Tensors&)> eager = [&](const Tensors& gradients) { adam.step(gradients); };
  auto replay = compile(eager);
  for (const auto& step : {eager, decltype(eager)(std::ref(replay))}) {
    EXPECT_TRUE(throws([&] { step({{"a", a}}); }, {"nothing is given for b"}));
    EXPECT_TRUE(throws([&] { step({{"a", a}, {"b", b}, {"c", b}}); }, {"no place for c"}));
    EXPECT_TRUE(throws([&] { step({{"a", a}, {"b", a}}); }, {"'b'", "[1]", "[2]"}));
    EXPECT_TRUE(throws([&] { step({{"a", a}, {"b", cast(b, DType::float32)}}); }, {"float64", "float32"}));
    for (const double bad : {NAN, INFINITY})
      EXPECT_TRUE(throws<NonFiniteError>([&] { step({{"a", a}, {"b", reals({bad})}}); }, {"'b'"}));
    EXPECT_EQ(plain(weights), weights_before);
    EXPECT_EQ(plain(adam.state()), state_before);
  }
}

TEST(Optimizer, RefusesSettingsThatCannotWork) {
  const Variables weights = parameters({{"w", reals({1})}});
  EXPECT_TRUE(throws<InputError>([&] { Adam(weights, {.lr = -1}); }, {"lr", "-1"}));
  EXPECT_TRUE(throws<InputError>([&] { Adam(weights, {.beta2 = 1}); }, {"beta2", "below 1"}));
  EXPECT_TRUE(throws<InputError>([&] { Sgd(weights, {.max_norm = NAN}); }, {"max_norm"}));
  EXPECT_TRUE(throws<InputError>([&] { clip_norm(weights, -1); }, {"clip_norm", "-1"}));
  EXPECT_TRUE(throws([] { Sgd{Variables()}; }, {"at least one parameter"}));
  const Variables tied{{"w", weights["w"]}, {"tied", weights["w"]}};
  EXPECT_TRUE(throws([&] { Sgd{tied}; }, {"stepped twice"}));
}

TEST(Schedule, CannotBeFrozenByMistake) {
  const Variables weights = parameters({{"w", reals({1})}});
  Sgd sgd(weights, {.lr = linear(0.1, 0)});
  EXPECT_TRUE(throws([&] { sgd.step({{"w", reals({1})}}); }, {"set_progress"}));
  EXPECT_TRUE(throws([&] { compile([&] { sgd.set_progress(0.5); })(); }, {"freeze"}));
  EXPECT_TRUE(throws([&] { sgd.set_progress(1.5); }, {"0 to 1"}));
  EXPECT_EQ(sgd.steps(), 0);
  EXPECT_EQ(linear(0.1, 1e-20).at(1), 1e-20);
}

}  // namespace
}  // namespace pullback::test
