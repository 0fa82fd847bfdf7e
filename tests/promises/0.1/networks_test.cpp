#include <numbers>

#include "near.h"

TEST(Networks, AreFunctionsOfNamedWeights) {
  const pb::Mlp network("net", 1, {2}, 1, pb::Activation::relu);
  const pb::Tensors weights{{"net.0.weight", pb::tensor({1.0, -1.0}, {1, 2})},
                            {"net.0.bias", pb::tensor({0.0, 0.0})},
                            {"net.1.weight", pb::tensor({1.0, 1.0}, {2, 1})},
                            {"net.1.bias", pb::tensor({0.5})}};
  const pb::Tensor x = pb::tensor({-2.0, 3.0}, {2, 1});
  EXPECT_TRUE(near(network(weights, x), {2.5, 3.5}));  // |x| + 1/2
  pb::Generator generator(1);
  EXPECT_EQ(network.init(generator, 1, pb::DType::float64).names(), weights.names());
}

TEST(Networks, HaveOptimisers) {
  const pb::Variables weights = pb::parameters({{"w", pb::tensor(1.0)}});
  const pb::Tensors slope{{"w", pb::tensor(4.0)}};
  pb::Adam adam(weights, {.lr = pb::linear(0.2, 0),
                          .beta1 = 0.9,
                          .beta2 = 0.999,
                          .epsilon = 1e-8,
                          .weight_decay = 0,
                          .l2 = 0,
                          .max_norm = 0});
  adam.set_progress(0.5);
  EXPECT_TRUE(near(adam.step(slope), {4}));
  EXPECT_TRUE(near(weights["w"], {0.9}));  // Adam's first step is its rate.

  pb::Sgd sgd(std::vector<pb::ParameterGroup<pb::SgdOptions>>{
      {.parameters = weights,
       .options = {.lr = 0.1, .momentum = 0.5, .weight_decay = 0, .l2 = 0, .max_norm = 2}}});
  sgd.step(slope);
  sgd.step(slope);
  EXPECT_TRUE(near(weights["w"], {0.9 - 0.2 - 0.3}, 1e-5));

  EXPECT_TRUE(near(pb::descend(slope, pb::clip_norm(slope, 1), 0.5)["w"], {3.5}, 1e-5));
}

TEST(Networks, HaveDistributions) {
  const double log_root = std::log(2 * std::numbers::pi) / 2;
  const pb::Tensor zero = pb::tensor({0.0}), one = pb::tensor({1.0});
  const pb::Gaussian standard(zero, zero), shifted(one, zero);
  EXPECT_TRUE(near(standard.log_prob(one), {-0.5 - log_root}));
  EXPECT_TRUE(near(standard.entropy(), {0.5 + log_root}));
  EXPECT_TRUE(near(shifted.mode(), {1}));
  const auto [action, log_prob] = standard.squash(one);
  EXPECT_TRUE(near(action, {std::tanh(1)}));
  EXPECT_TRUE(near(log_prob, {-0.5 - log_root + 2 * std::log(std::cosh(1))}));

  const pb::Categorical certain(pb::log(pb::tensor({0.0, 1.0})));
  const pb::Distribution& any = certain;
  pb::Generator generator(1);
  EXPECT_TRUE(near(any.sample(generator), {1}));
}

TEST(Networks, HaveRunningStatistics) {
  const pb::Tensor x = pb::tensor({1.0F, 3.0F});
  pb::Normalizer normalizer({1});
  normalizer.update(pb::expand_dims(x, 1));
  EXPECT_TRUE(near(normalizer(pb::tensor({4.0F})), {2}, 1e-3));
}
