#include <pullback/algos/maml/derived.h>
#include <pullback/autodiff/derivatives.h>
#include <pullback/nn/losses.h>
#include <pullback/nn/steps.h>
#include <pullback/tests/maml/families.h>

namespace pullback::test {
namespace {

template <class T>
T in_float64(T value) {
  detail::for_each_tensor(
      value, [](Tensor& x) { x = is_float(x.dtype()) ? stop_gradient(cast(x, DType::float64)) : x; });
  return value;
}

Tensors as_leaves(const Tensors& weights) {
  return weights.map([](const std::string& name, const Tensor& x) { return x.requires_grad(name); });
}

/// How far the compiled meta-gradient is from central differences along random directions, on fixed episodes.
double disagreement(const MamlOptions& options, const Line& line = {}) {
  const Maml maml(lines(line), small(options));
  const auto batches = in_float64(maml.sample_batches(1));
  const Tensors weights = in_float64<Tensors>(maml.learned());
  auto loss_and_gradient = compile([&](const Tensor& flat) {
    const Tensor loss = maml.objective().meta_loss(unflatten(flat, weights), batches)["loss"];
    return std::pair{loss, grad(loss, flat)};
  });

  // Away from the weights that played, no ratio is 1 and the penalty has a slope.
  constexpr double kStep = 1e-6;
  Generator generator(2, "directions", device());
  const auto random = [&] { return generator.normal(flatten(weights).shape(), DType::float64); };
  const Tensor at = flatten(weights) + 0.02 * random(), gradient = loss_and_gradient(at).second;
  double worst = 0;
  for (int trial = 0; trial < (on_host() ? 3 : 1); ++trial) {
    const Tensor direction = random();
    const double above = loss_and_gradient(at + kStep * direction).first.item(),
                 below = loss_and_gradient(at - kStep * direction).first.item();
    const double error = std::abs(sum(gradient * direction).item() - (above - below) / (2 * kStep)) /
                         sqrt(sum(square(gradient))).item();
    if (!(error <= worst)) worst = error;
  }
  return worst;
}

TEST(MetaGradient, MatchesFiniteDifferencesThroughAnyNumberOfSteps) {
  for (const int64_t steps : {1, 3, 20}) {
    for (const Estimator estimator :
         {Estimator::original, Estimator::lvc, Estimator::dice, Estimator::emaml}) {
      if (!on_host() && (steps == 20 || (steps == 3) != (estimator == Estimator::dice))) continue;
      for (const Line& line : {Line{}, Line{.action = Discrete(3)}})
        EXPECT_LT(disagreement({.estimator = estimator, .inner_steps = steps, .kl_weight = 0.1}, line), 1e-6)
            << steps << " steps of " << kEstimatorNames[static_cast<int>(estimator)];
    }
  }
}

TEST(MetaGradient, MatchesFiniteDifferencesThroughEveryOption) {
  EXPECT_LT(
      disagreement(
          {.inner_loss = InnerLoss::ppo, .inner_steps = 2, .inner_epochs = 3, .inner_lr = 0.3, .clip = 0.05}),
      1e-6);
  EXPECT_LT(disagreement({.inner_max_norm = 0.01, .outer = OuterStep::trpo, .entropy_weight = 0.1}), 1e-6);
}

TEST(MetaGradient, OfFirstOrderIsTheAdaptedWeightsOwnGradient) {
  EXPECT_GT(disagreement({.estimator = Estimator::first_order}), 1e-3);

  const Maml maml(lines(), small({.estimator = Estimator::first_order, .kl_weight = 0}));
  const auto batches = in_float64(maml.sample_batches(1));
  const Tensors weights = as_leaves(in_float64<Tensors>(maml.learned()));
  const Tensors adapted = as_leaves(maml.objective().inner_step(weights, batches[0], 0.1).weights);
  EXPECT_TRUE(all_close(flatten(grad(maml.objective().meta_loss(weights, batches)["loss"], weights)),
                        flatten(grad(maml.objective().meta_loss(adapted, {batches[1]})["loss"], adapted))));
}

TEST(InnerLoss, OfPpoHasTheClippedSurrogatesDerivatives) {
  const auto policy = [](const Tensors& w, const Tensor& x) {
    return std::make_unique<Gaussian>(x * w["mean"], 0 * w["mean"]);
  };
  Generator generator(3, "batch", device());
  const Tensor advantages = generator.normal({8, 4}, DType::float64),
               actions = generator.normal({32, 1}, DType::float64);
  const Tensor x = full_like(actions, 1),
               old = reshape(policy({{"mean", reals({0})}}, x)->log_prob(actions), {8, 4});
  const Trajectories batch{x, actions, old, advantages, full_like(advantages, 1.0 / 32), {}};
  const Tensors w = as_leaves({{"mean", reals({0.3})}});

  const Tensor ratio = exp(reshape(policy(w, x)->log_prob(actions), {8, 4}) - old);
  const Tensor expected = -mean(minimum(ratio * advantages, clip(ratio, 0.8, 1.2) * advantages));
  const Tensor actual =
      MamlObjective(policy, {.inner_loss = InnerLoss::ppo, .clip = 0.2}).inner_loss(w, batch);
  EXPECT_TRUE(all_close(grad(actual, w["mean"]), grad(expected, w["mean"])));
  EXPECT_TRUE(all_close(hessian(actual, w["mean"]), hessian(expected, w["mean"])));
  EXPECT_FALSE(all_close(grad(MamlObjective(policy, {}).inner_loss(w, batch), w["mean"]),
                         grad(expected, w["mean"]), 1e-3));
}

TEST(Steps, AdamHasASlopeWhereItsGradientIsZero) {
  const Tensor t = reals({0}, {}).requires_grad(), nothing = zeros_like(t);
  const Tensor stepped =
      t - adam_step(grad(t * t / 2, t), {nothing, nothing}, nothing + 0.1, nothing + 1, {.epsilon = 0.001})
              .movement;
  EXPECT_TRUE(close(stepped, {0}));
  EXPECT_TRUE(close(grad(stepped, t), {-99}));
}

TEST(Steps, ATiedWeightAdaptsAsOne) {
  const Tensor w = reals({1}, {}).requires_grad();
  const auto loss = [](const Tensors& layers) { return layers["first"] * layers["second"]; };
  Tensors layers{{"first", w}, {"second", w}};
  // Each step halves w, so the loss after n of them is w^2 / 4^n.
  for (const double expected : {0.5, 0.25}) {
    layers = descend(layers, grad(loss(layers), layers), 0.25);
    EXPECT_TRUE(close(flatten(layers), {expected, expected}));
    EXPECT_TRUE(close(grad(loss(layers), w), {2 * expected * expected}));
  }
}

TEST(Steps, RefuseGradientsThatDoNotMatch) {
  const Tensors weights{{"bias", reals({1, 2})}};
  EXPECT_TRUE(throws(
      [&] {
        descend(weights, {{"bais", reals({1, 2})}}, 1);
      },
      {"nothing is given for bias", "bais"}));
  EXPECT_TRUE(throws([&] { descend(weights, {{"bias", reals({1})}}, 1); }, {"'bias'", "[2]", "[1]"}));
}

TEST(Steps, ClippingScalesTheJointNormAndIsSmoothAtZero) {
  EXPECT_TRUE(close(flatten(clip_norm({{"a", reals({3})}, {"b", reals({4})}}, 1)), {0.6, 0.8}));
  const Tensor zero = reals({0}).requires_grad();
  EXPECT_TRUE(close(grad(clip_norm({{"a", zero}}, 1)["a"], zero), {1}));
}

}  // namespace
}  // namespace pullback::test
