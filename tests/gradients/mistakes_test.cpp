// The mistakes in docs/mistakes.md that no layer's own tests reproduce.
#include <pullback/algos/rollout.h>
#include <pullback/algos/spdl/step.h>
#include <pullback/autodiff/explain.h>
#include <pullback/autodiff/grad.h>
#include <pullback/nn/distributions.h>
#include <pullback/nn/full_gaussian.h>
#include <pullback/nn/mlp.h>
#include <pullback/nn/optimizers.h>
#include <pullback/tests/support/expect.h>

namespace pullback::test {
namespace {

template <class T>
concept GuessesAnAxis = requires(T x) {
  softmax(x);
}
|| requires(T x) { log_softmax(x); }
|| requires(T x) { squeeze(x); };

TEST(Mistakes, NoAxisIsGuessed) {
  static_assert(!GuessesAnAxis<Tensor>);
  const Tensor logits = zeros({4, 1, 2}, DType::float64, device());
  EXPECT_TRUE(
      close(exp(Categorical(logits).log_prob(zeros({4, 1}, DType::int64, device()))), {0.5, 0.5, 0.5, 0.5}));
}

TEST(Mistakes, OneActionStillGivesOneLogProbForEachRow) {
  const Tensor means = zeros({4, 1}, DType::float64, device());
  const Gaussian policy(means, reals({0}));
  EXPECT_EQ(policy.log_prob(means).shape(), Shape{4});
  EXPECT_TRUE(throws([&] { policy.log_prob(squeeze(means, 1)); }, {"float64[4, 1]", "float64[4]"}));
}

TEST(Mistakes, ARolloutKeepsConstantsAndAnAttachedOldLogProbIsExplained) {
  const Tensor outputs = zeros({1, 1}, DType::float32, device()).requires_grad();
  Rollout rollout(1, {{.observation = Box(1), .action = Box(1, -1, 1)}, 1}, outputs, outputs);
  rollout.record_actions(outputs, outputs, outputs);
  EXPECT_FALSE(rollout.outputs().tracked() || rollout.actions().tracked());

  const auto surrogate = [](const Tensors& w) {
    return exp(log_softmax(w["logits"], 0) - log_softmax(w["logits"], 0))[0];
  };
  const Explanation result = explain(surrogate, {{"logits", reals({0, 1})}});
  ASSERT_EQ(result.findings.size(), 1) << result;
  EXPECT_EQ(result.findings[0].cause, Explanation::Cause::cancelled);
}

TEST(Mistakes, ReturnsRunBackwardsAndStopAtEachRowsOwnEnding) {
  const Tensor rewards = reals({1, 2, 3}, {3, 1}), never = rewards < 0;
  EXPECT_TRUE(close(generalized_advantages(rewards, 0 * rewards, 0 * rewards, {never, never}, 0.5, 1).returns,
                    {2.75, 3.5, 3}));

  const Tensor kind = reals({0, 1, 2}, {1, 3}), one = full_like(kind, 1);
  EXPECT_TRUE(
      close(generalized_advantages(one, one, 10 * one, {kind == 1, kind == 2}, 0.9, 1).returns, {10, 1, 10}));
}

TEST(Mistakes, NoGradientFlowsIntoATargetNetwork) {
  const Variables weights = parameters({{"w", reals({1})}}), targets = variables(weights);
  const Tensor loss = 0.5 * square(weights["w"] - (1 + 0.9 * 2 * targets["w"]));
  EXPECT_TRUE(close(grad(loss, weights)["w"], {-1.8}));
  EXPECT_TRUE(throws([&] { grad(loss, targets); }, {"constant variable"}));
}

TEST(Mistakes, ClippingIsPartOfTheStep) {
  const Variables weights = parameters({{"w", reals({0, 0})}});
  EXPECT_TRUE(close(Sgd(weights, {.lr = 1, .max_norm = 0.5}).step({{"w", reals({3, 4})}}), {5}));
  EXPECT_TRUE(close(weights["w"], {-0.3, -0.4}));
}

TEST(Mistakes, NothingCanWriteUnderAGraph) {
  static_assert(std::is_const_v<decltype(std::declval<const Tensor&>().data<double>())::element_type>);
  const Variable w = Variable::parameter(reals({1, 2}));
  const Tensor read = w, loss = sum(square(read));
  w.assign(reals({5, 2}));
  EXPECT_TRUE(close(grad(loss, read), {2, 4}));
}

TEST(Mistakes, AMetaLossThatSkipsTheAdaptedPolicyIsOfFirstOrder) {
  const auto terms = [](const Tensors& w) {
    const Tensor &start = w["mean"], adapted = start - 0.1 * grad(square(start - 2), start);
    return Tensors{{"policy", exp(stop_gradient(adapted) - start)}, {"entropy", square(adapted)}};
  };
  const Explanation result = explain(terms, {{"mean", reals({0})}});
  EXPECT_EQ(result.path("policy", "mean").order, 1);
  EXPECT_EQ(result.path("entropy", "mean").order, 2);
}

TEST(Mistakes, AMisspeltAdaptedWeightIsRefused) {
  const Mlp network("net", 1, {}, 1);
  const Tensor x = reals({1}, {1, 1});
  EXPECT_TRUE(throws(
      [&] {
        network({{"net.0.wieght", x}, {"net.0.bias", reals({0})}}, x);
      },
      {"net.0.weight", "net.0.wieght"}));
}

TEST(Mistakes, ADistributionKeptAcrossAnUpdateIsRefused) {
  const Variable log_std = Variable::parameter(reals({0}), "log_std");
  const Gaussian kept(reals({0}), log_std);
  log_std.assign(reals({1}));
  EXPECT_TRUE(throws([&] { grad(kept.entropy(), log_std); }, {"'log_std'", "assigned since"}));
}

TEST(Mistakes, ACriticsColumnIsRefusedByTheTeacher) {
  const Tensor standard = reals({0, 0}), tasks = reals({-1, 1}, {2, 1});
  SpdlBatch batch{tasks, FullGaussian(standard).log_prob(tasks), reals({0, 2}, {2, 1}), standard,
                  reals({0}, {})};
  EXPECT_TRUE(throws([&] { spdl_objective(standard, batch); }, {"float64[2]", "float64[2, 1]"}));
  batch.values = squeeze(batch.values, 1);
  const Tensor weights = standard.requires_grad();
  EXPECT_TRUE(close(grad(spdl_objective(weights, batch)["objective"], weights)[0], {1}));
}

}  // namespace
}  // namespace pullback::test
