// Filling a struct by name compiles only while its members keep their names and their order.
#include "near.h"

namespace {

const pb::BatchSpec kOneByOne{{.observation = pb::Box(1), .action = pb::Box(1, -1, 1)}, 2};

}  // namespace

TEST(Options, OfPpo) {
  const pb::Ppo ppo(kOneByOne, {.hidden = {5},
                                .activation = pb::Activation::tanh,
                                .shared_network = false,
                                .initial_std = 0.5,
                                .min_std = 0,
                                .rollout = 7,
                                .epochs = 1,
                                .batch = 4,
                                .lr = 1e-3,
                                .critic_lr_scale = 1,
                                .adam_epsilon = 1e-5,
                                .max_norm = 1,
                                .gamma = 0.9,
                                .lambda = 0.9,
                                .bootstrap_success = false,
                                .clip = pb::Schedule(0.2, 0.1),
                                .value_weight = 1,
                                .entropy_weight = 0,
                                .value_clip = 0,
                                .max_kl = 0,
                                .normalize_observations = true,
                                .normalize_rewards = true,
                                .normalize_advantages = true,
                                .seed = 1,
                                .device = {}});
  EXPECT_TRUE(near(ppo.weights()["actor.log_std"], {std::log(0.5)}));
}

TEST(Options, OfDdpgAndTd3) {
  const pb::DdpgOptions options{.hidden = {5},
                                .activation = pb::Activation::relu,
                                .replay = 16,
                                .warmup = 4,
                                .batch = 4,
                                .updates_per_step = 1,
                                .actor_lr = 1e-3,
                                .critic_lr = 1e-3,
                                .actor_max_norm = 0,
                                .critic_max_norm = 0,
                                .actor_weight_decay = 0,
                                .critic_weight_decay = 0,
                                .actor_l2 = 0,
                                .critic_l2 = 0,
                                .gamma = 0.9,
                                .tau = 0.1,
                                .noise = {.kind = pb::NoiseKind::ornstein_uhlenbeck,
                                          .mean = 0,
                                          .std = 0.1,
                                          .decay = 1,
                                          .floor = 0,
                                          .attraction = 0.1,
                                          .time_step = 1},
                                .critics = 1,
                                .actor_delay = 1,
                                .target_noise = 0,
                                .target_noise_clip = 0.5,
                                .seed = 1,
                                .device = {}};
  const pb::Ddpg ddpg(kOneByOne, options), td3(kOneByOne, pb::td3({.hidden = {5}, .replay = 2000}));
  EXPECT_FALSE(ddpg.weights().contains("critic1.0.weight"));
  EXPECT_TRUE(td3.targets().contains("critic1.0.weight"));
}

TEST(Options, OfMaml) {
  const pb::Maml maml(pb::built_in_environment("Navigation2D"), {.hidden = {5},
                                                                 .activation = pb::Activation::tanh,
                                                                 .initial_std = 1,
                                                                 .min_std = 0,
                                                                 .tasks = 2,
                                                                 .episodes = 2,
                                                                 .held_out = 0.2,
                                                                 .gamma = 0.9,
                                                                 .lambda = 1,
                                                                 .linear_baseline = true,
                                                                 .normalize_advantages = true,
                                                                 .estimator = pb::Estimator::dice,
                                                                 .inner_loss = pb::InnerLoss::policy_gradient,
                                                                 .inner_steps = 2,
                                                                 .inner_epochs = 1,
                                                                 .inner_lr = 0.1,
                                                                 .inner_max_norm = 0,
                                                                 .score_weight = 1,
                                                                 .outer = pb::OuterStep::trpo,
                                                                 .epochs = 1,
                                                                 .lr = 1e-3,
                                                                 .max_norm = 0,
                                                                 .clip = 0.3,
                                                                 .kl_weight = 0,
                                                                 .entropy_weight = 0,
                                                                 .max_kl = 0.01,
                                                                 .cg_damping = 1e-5,
                                                                 .cg_iterations = 10,
                                                                 .test_episodes = 0,
                                                                 .later_lr_scale = 1,
                                                                 .seed = 1,
                                                                 .device = {},
                                                                 .ranks = {}});
  EXPECT_EQ(maml.learned()["actor.0.weight"].shape()[1], 5);
}

TEST(Options, OfSpdl) {
  const pb::SelfPacedTeacher teacher(
      {{-5}, {5}}, {.initial = {.mean = {0}, .variance = {1}},
                    .target = {.mean = {2}, .variance = {1}},
                    .update_frequency = 10,
                    .update_offset = 10,
                    .alpha = {.offset = 1, .percentage = 1},
                    .alpha_function = [](int64_t, double performance,
                                         double target_kl) { return performance / target_kl; },
                    .use_avg_performance = true,
                    .discount_factor = 0.9,
                    .max_kl = 0.1,
                    .std_lower_bound = {0.1},
                    .kl_threshold = 1,
                    .max_context_buffer_size = 10,
                    .reset_contexts = true,
                    .cg_iterations = 10,
                    .backtracks = 10,
                    .cg_damping = 0.01,
                    .cg_tolerance = 1e-10,
                    .reference = false,
                    .seed = 1});
  EXPECT_NEAR(teacher.target_kl(), 2, 1e-9);
  EXPECT_EQ(teacher.bounds().rescale({0.75}), std::vector{2.5});
  EXPECT_EQ(teacher.bounds().inverse_rescale({2.5}), std::vector{0.75});
}
