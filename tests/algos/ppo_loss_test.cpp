#include <numbers>

#include <pullback/algos/ppo.h>
#include <pullback/autodiff/grad.h>
#include <pullback/tests/nn/plain_mlp.h>

namespace pullback::test {
namespace {

constexpr int64_t kRows = 24;

struct PlainSample {
  Numbers observation, action;
  double log_prob, value, advantage, target;
};

struct Likelihood {
  double log_prob = 0, entropy = 0;
};

Likelihood plain_categorical(const Numbers& logits, double action) {
  double total = 0, entropy = 0;
  for (const double logit : logits) total += std::exp(logit);
  for (const double logit : logits) entropy -= std::exp(logit) / total * (logit - std::log(total));
  return {logits.at(static_cast<size_t>(action)) - std::log(total), entropy};
}

Likelihood plain_gaussian(const Numbers& centres, const Numbers& log_stds, const Numbers& action) {
  Likelihood total;
  for (size_t i = 0; i < centres.size(); ++i) {
    const double spread = std::exp(2 * log_stds[i]), log_scale = std::log(2 * std::numbers::pi * spread) / 2;
    total.log_prob -= std::pow(action[i] - centres[i], 2) / (2 * spread) + log_scale;
    total.entropy += 0.5 + log_scale;
  }
  return total;
}

/// The paper's objective, one sample at a time, for networks with one hidden layer.
std::map<std::string, double> plain_terms(const PpoOptions& options, const PlainWeights& weights,
                                          const std::vector<PlainSample>& samples) {
  std::map<std::string, double> terms;
  const double clip_range = options.clip.start;
  for (const PlainSample& sample : samples) {
    const Numbers features = plain_features(weights, "actor", 1, sample.observation);
    const Numbers outputs = plain_layer(weights, "actor.1", features);
    const Likelihood now = weights.contains("actor.log_std")
                               ? plain_gaussian(outputs, weights.at("actor.log_std"), sample.action)
                               : plain_categorical(outputs, sample.action[0]);
    const double value =
        options.shared_network
            ? plain_layer(weights, "critic.0", features)[0]
            : plain_layer(weights, "critic.1", plain_features(weights, "critic", 1, sample.observation))[0];
    double error = std::abs(value - sample.target);
    if (options.value_clip > 0) {
      const double held =
          std::clamp(value, sample.value - options.value_clip, sample.value + options.value_clip);
      error = std::max(error, std::abs(held - sample.target));
    }
    const double ratio = std::exp(now.log_prob - sample.log_prob);
    const double credited =
        sample.advantage > 0 ? std::min(ratio, 1 + clip_range) : std::max(ratio, 1 - clip_range);
    terms["policy_loss"] -= credited * sample.advantage / kRows;
    terms["value_loss"] += error * error / kRows;
    terms["entropy"] += now.entropy / kRows;
    terms["kl"] += (ratio - 1 - std::log(ratio)) / kRows;
    terms["clip_share"] += std::abs(ratio - 1) > clip_range ? 1.0 / kRows : 0;
  }
  terms["loss"] = terms["policy_loss"] + options.value_weight * terms["value_loss"] -
                  options.entropy_weight * terms["entropy"];
  return terms;
}

/// Central differences of `f`, for each element of one weight.
Numbers differences(const std::function<double(const PlainWeights&)>& f, const PlainWeights& weights,
                    const std::string& name) {
  constexpr double kStep = 1e-6;
  Numbers slopes;
  for (size_t i = 0; i < weights.at(name).size(); ++i) {
    PlainWeights above = weights, below = weights;
    above[name][i] += kStep;
    below[name][i] -= kStep;
    slopes.push_back((f(above) - f(below)) / (2 * kStep));
  }
  return slopes;
}

void expect_plain_loss(const Space& action, PpoOptions options) {
  options.hidden = {4};
  options.device = device();
  const Ppo ppo({{Box(3), action}, 1}, options);
  Generator generator(1, "test", device());
  const auto draw = [&](const Shape& shape) { return generator.normal(shape, DType::float64); };
  const Tensors weights = ppo.weights().map([&](const std::string& name, const Variable& weight) {
    return (0.3 * draw(weight.shape())).requires_grad(name);
  });
  const PpoBatch batch{.observations = draw({kRows, 3}),
                       .actions = action.is_discrete() ? generator.integers({kRows}, action.choices)
                                                       : 0.5 * draw({kRows, action.size()}),
                       .log_probs = 0.3 * draw({kRows}) - (action.is_discrete() ? 1.1 : 2.2),
                       .values = 0.5 * draw({kRows}),
                       .advantages = draw({kRows}),
                       .returns = draw({kRows})};
  std::vector<PlainSample> samples;
  for (int64_t row = 0; row < kRows; ++row) {
    samples.push_back({values(batch.observations[row]), values(batch.actions[row]),
                       batch.log_probs[row].item(), batch.values[row].item(), batch.advantages[row].item(),
                       batch.returns[row].item()});
  }

  const Tensors terms = ppo.loss(weights, batch);
  for (const auto& [name, expected] : plain_terms(options, plain(weights), samples))
    EXPECT_TRUE(close(terms[name], {expected})) << name;
  const double clipped = terms["clip_share"].item();
  EXPECT_TRUE(clipped > 0 && clipped < 1) << "The batch must clip_range both sides of the clip";

  const auto plain_loss = [&](const PlainWeights& at) { return plain_terms(options, at, samples)["loss"]; };
  const Tensors compiled = compile([&](const Tensors& at) { return grad(ppo.loss(at, batch)["loss"], at); })(
      weights.map([](const std::string&, const Tensor& weight) { return stop_gradient(weight); }));
  for (const auto& [name, gradient] : grad(terms["loss"], weights)) {
    EXPECT_TRUE(close(gradient, differences(plain_loss, plain(weights), name), 1e-8)) << name;
    EXPECT_TRUE(all_close(compiled[name], gradient)) << name;
  }
}

void expect_plain_loss(const PpoOptions& options) {
  expect_plain_loss(Box(2, -1, 1), options);
  expect_plain_loss(Discrete(3), options);
}

TEST(PpoLoss, AndItsGradientMatchThePaper) { expect_plain_loss({}); }
TEST(PpoLoss, WithAnEntropyBonus) {
  expect_plain_loss({.clip = 0.3, .value_weight = 2, .entropy_weight = 0.7});
}
TEST(PpoLoss, WithClippedValues) { expect_plain_loss({.value_clip = 0.3}); }
TEST(PpoLoss, WithASharedNetwork) { expect_plain_loss({.shared_network = true}); }

TEST(PpoLoss, RefusesAColumnWhereAVectorBelongs) {
  const Ppo ppo({{Box(1), Box(1)}, 1}, {.device = device()});
  const Tensor column = zeros({4, 1}, DType::float32, device()), row = squeeze(column, 1);
  for (Tensor PpoBatch::*field : {&PpoBatch::log_probs, &PpoBatch::advantages, &PpoBatch::returns}) {
    PpoBatch batch{column, column, row, row, row, row};
    batch.*field = column;
    EXPECT_TRUE(throws([&] { ppo.loss(ppo.weights(), batch); }, {"[4]", "[4, 1]"}));
  }
}

}  // namespace
}  // namespace pullback::test
