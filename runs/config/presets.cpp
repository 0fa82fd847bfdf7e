#include <deque>

#include <pullback/engine/support/names.h>
#include <pullback/runs/config/presets.h>

namespace pullback {
namespace {

// No environment's name has a space.
constexpr const char *kAnyContinuous = "any continuous", *kAnyDiscrete = "any discrete",
                     *kAnyImages = "any discrete with images";

// The pendulum's rewards are dense, so a short horizon and quick targets are enough.
constexpr const char* kPendulumOffPolicy = R"(
  steps = 25_000
  envs = 1
  replay = 25_000
  batch = 100
  actor_lr = [1e-3, 0]
  critic_lr = [2e-3, 0]
  gamma = 0.98
  tau = 0.015
  noise_std = 0.2
)";

// Only slow, strong noise ever rocks the car up to the flag.
constexpr const char* kMountainCarOffPolicy = R"(
  steps = 300_000
  envs = 8
  replay = 300_000
  warmup = 8000
  updates_per_step = 0.25
  batch = 100
  actor_lr = [5e-4, 0]
  critic_lr = [1e-3, 0]
  tau = 0.01
  noise = "ou"
  noise_std = 0.5
  noise_attraction = 0.05
)";

// The tasks and the floor are the paper's. With its alpha_percentage of 1.4, the gate can narrow faster than
// the student learns.
constexpr const char* kPointMass2D = R"(
  initial_task_mean = [0, 4.25]
  initial_task_variance = [4, 3.515625]
  target_task_mean = [2.5, 0.5]
  target_task_variance = [1.6e-5, 1.40625e-5]
  std_lower_bound = [0.2, 0.1875]
  kl_threshold = 8000
  teacher_max_kl = 0.05
  alpha_percentage = 0.6
  use_avg_performance = true
  teacher_discount_factor = 0.95
)";

constexpr const char* kPointMass3D = R"(
  initial_task_mean = [0, 4.25, 2]
  initial_task_variance = [4, 3.515625, 1]
  target_task_mean = [2.5, 0.5, 0]
  target_task_variance = [1.6e-5, 1.40625e-5, 4e-6]
  std_lower_bound = [0.2, 0.1875, 0.1]
  kl_threshold = 8000
  teacher_max_kl = 0.05
  alpha_percentage = 0.6
  use_avg_performance = true
  teacher_discount_factor = 0.95
)";

// A policy that grows too sharp can be steered into the wall by one update, and then never finds the gate
// again.
constexpr const char* kPointMassPpo = R"(
  steps = 1_228_800
  log_every = 10_240
  test_every = 51_200
  envs = 16
  hidden = [32]
  initial_std = 0.27
  min_std = [0.25, 0.08]
  max_kl = 0.04
  rollout = 128
  epochs = 4
  batch = 64
  lr = [5e-4, 0]
  entropy_weight = 0.04
  max_norm = 0
  gamma = 0.94
  lambda = 0.99
  normalize_observations = false
  normalize_rewards = false
)";

constexpr const char* kPointMassOffPolicy = R"(
  steps = 819_200
  log_every = 10_240
  test_every = 51_200
  replay = 200_000
  warmup = 10_000
  batch = 64
  updates_per_step = 0.125
  actor_lr = [3e-4, 0]
  critic_lr = [2e-3, 0]
  gamma = 0.95
  tau = 0.02
  noise_std = 0.3
)";

// The last bricks of a wall take many steps each, so a short horizon stalls there.
constexpr const char* kBreakout = R"(
  steps = 8_000_000
  envs = 64
  hidden = [64, 128, 128]
  activation = "relu"
  rollout = 128
  epochs = 3
  batch = 1024
  lr = [1.5e-3, 0]
  gamma = 0.997
  lambda = 0.9
  entropy_weight = 0.01
)";

// Standardising 500 states that are each seldom seen would make every one an outlier.
constexpr const char* kTaxi = R"(
  steps = 700_000
  epochs = 4
  lr = [3e-3, 0]
  gamma = 0.95
  entropy_weight = 0.05
  normalize_observations = false
)";

constexpr const char* kPointMassSac = R"(
  steps = 819_200
  log_every = 10_240
  test_every = 51_200
  hidden = [64, 64]
  replay = 100_000
  warmup = 10_000
  batch = 64
  updates_per_step = 0.125
  actor_lr = [1e-3, 0]
  critic_lr = [2e-3, 0]
  gamma = 0.95
  tau = 0.02
  initial_temperature = 0.05
)";

// MuJoCo's steps cost more than PPO's updates do, so it learns many times from each. Its critic sets the
// pace.
constexpr const char* kMujocoPpo = R"(
  hidden = [128, 128]
  batch = 512
  critic_lr_scale = 2.5
  max_norm = 1
  recompute_advantages = true
)";

// SAC's updates cost more than the steps do, so they are few and small, and go far.
constexpr const char* kMujocoSac = R"(
  hidden = [128, 128]
  replay = 400_000
  warmup = 10_000
  tau = 0.02
  actor_delay = 2
)";

std::deque<Preset>& presets() {
  static std::deque<Preset> all{
      // The general defaults. Steps usually cost more than updates do, so they learn much from each. Without
      // some noise, a good policy sees only its best states, and forgets how to recover. The networks are
      // those of `PpoOptions`, so that a loop of the user's own can take over the weights.
      {"ppo", kAnyContinuous, R"(
      initial_std = 0.6
      min_std = 0.15
      lr = [7e-4, 0]
      critic_lr_scale = 3
      max_norm = 1
      gamma = 0.995
      recompute_advantages = true
    )"},
      // With so many updates, noisy advantages would soon make a choice certain, and perhaps the wrong one.
      {"ppo", kAnyDiscrete, R"(
      batch = 128
      lr = [1e-3, 0]
      gamma = 0.995
      lambda = 0.95
      entropy_weight = 0.01
    )"},
      // Convolutions make an update dear, so it learns less from each step.
      {"ppo", kAnyImages, R"(
      envs = 16
      hidden = [128]
      activation = "relu"
      rollout = 128
      epochs = 3
      batch = 256
      lr = [1e-3, 0]
      gamma = 0.995
      entropy_weight = 0.01
    )"},
      {"ddpg", "MountainCarContinuous-v0", kMountainCarOffPolicy},
      {"ddpg", "Pendulum-v1", kPendulumOffPolicy},
      {"td3", "MountainCarContinuous-v0", kMountainCarOffPolicy},
      {"td3", "Pendulum-v1", kPendulumOffPolicy},
      {"sac", "Pendulum-v1", R"(
      steps = 20_000
      envs = 1
      hidden = [64, 64]
      replay = 20_000
      warmup = 500
      batch = 100
      actor_lr = [3e-3, 0]
      critic_lr = [3e-3, 0]
      gamma = 0.98
      tau = 0.02
      actor_delay = 2
    )"},
      {"shac", "CartPoleSwingUp", "steps = 1_000_000"},
      {"shac", "Quadrotor", "steps = 1_000_000"},
      {"ppo", "CartPoleSwingUp", R"(
      steps = 1_000_000
      envs = 64
      activation = "relu"
      initial_std = 0.5
      rollout = 64
      epochs = 4
      lr = [2e-3, 0]
      gamma = 0.98
      recompute_advantages = true
    )"},
      {"ppo", "Quadrotor", R"(
      steps = 3_000_000
      envs = 64
      activation = "relu"
      initial_std = 0.3
      rollout = 64
      epochs = 4
      lr = [7e-4, 0]
      gamma = 0.98
    )"},
      {"maml", "Bandit", R"(
      steps = 800_000
      hidden = [32, 32]
      activation = "relu"
      episodes = 50
      epochs = 1
      lr = [7e-3, 0]
      kl_weight = 0
    )"},
      {"maml", "Navigation2D", R"(
      steps = 24_000_000
      hidden = [32, 32]
      initial_std = 1.15
      tasks = 10
      gamma = 0.995
      lambda = 0.9
      epochs = 1
      lr = [7e-3, 0]
      max_norm = 0.01
      kl_weight = 0
      test_episodes = 40
      later_lr_scale = 0.35
    )"},
      // Until an episode first succeeds the advantages are mere noise, and standardising that can freeze the
      // policy.
      {"ppo", "Acrobot-v1", R"(
      steps = 2_500_000
      envs = 32
      activation = "relu"
      rollout = 128
      epochs = 4
      lr = [1e-3, 0]
      entropy_weight = 0.002
      normalize_advantages = false
    )"},
      {"ppo", "BipedalWalker-v3", R"(
      steps = 4_600_000
      envs = 64
      initial_std = 0.6
      min_std = [0.5, 0]  # Or a seed that first crawls may stop exploring before it walks
      epochs = 6
      batch = 1024
      lr = [7e-4, 0]
      gamma = 0.993
      bootstrap_success = true  # Nothing that the walker sees tells it that the course is about to end
    )"},
      {"ppo", "CartPole-v1", R"(
      steps = 400_000
      envs = 16
      activation = "relu"
      rollout = 64
      epochs = 4
      lr = [1e-3, 0]
      entropy_weight = 0.01
    )"},
      {"ppo", "LunarLander-v3", R"(
      steps = 800_000
      envs = 16
      epochs = 6
      lr = [1e-3, 0]
      gamma = 0.997
      lambda = 0.97
      entropy_weight = 0.005
    )"},
      {"ppo", "Pendulum-v1", R"(
      steps = 500_000
      envs = 16
      activation = "relu"
      rollout = 128
      epochs = 4
      lr = [3e-3, 0]
      gamma = 0.95
      normalize_observations = false
    )"},
      {"ppo", "Ant-v5", text(kMujocoPpo, R"(
      steps = 2_600_000
      envs = 32
      initial_std = 0.3
      min_std = [0.28, 0.08]
      rollout = 128
      epochs = 6
      lr = [5e-4, 0]
      lambda = 0.9
      normalize_observations = false  # Most are contact forces that are nearly always 0.
    )")},
      {"ppo", "HalfCheetah-v5", text(kMujocoPpo, R"(
      steps = 4_000_000
      envs = 16
      activation = "relu"
      initial_std = 0.5
      min_std = [0.4, 0.1]
      lr = [4e-4, 0]
      gamma = 0.98
      lambda = 0.85
    )")},
      {"ppo", "Hopper-v5", text(kMujocoPpo, R"(
      steps = 2_500_000
      envs = 16
      activation = "relu"
      initial_std = 0.8
      min_std = [0.4, 0.1]  # With less noise and a longer horizon, it learns to stand still.
      lr = [4e-4, 0]
      gamma = 0.995
    )")},
      {"ppo", "Humanoid-v5", text(kMujocoPpo, R"(
      steps = 1_500_000
      envs = 32
      activation = "relu"
      initial_std = 0.4
      rollout = 128
      epochs = 6
      lr = [3.5e-4, 0]
      gamma = 0.987  # With less it sprints and falls, and with more it shuffles.
      lambda = 0.85
    )")},
      {"ppo", "Walker2d-v5", text(kMujocoPpo, R"(
      steps = 4_000_000
      envs = 16
      activation = "relu"
      initial_std = 0.6
      min_std = [0.4, 0.1]
      lr = [4e-4, 0]
      lambda = 0.9
    )")},
      {"sac", "Ant-v5", text(kMujocoSac, R"(
      steps = 700_000
      updates_per_step = 0.2
      actor_lr = [1e-3, 1e-4]
      critic_lr = [1e-3, 1e-4]
      initial_temperature = 0.02
      normalize_observations = false
    )")},
      {"sac", "HalfCheetah-v5", text(kMujocoSac, R"(
      steps = 900_000
      envs = 4
      updates_per_step = 0.25
      actor_lr = [1.5e-3, 1e-4]
      critic_lr = [1.5e-3, 1e-4]
      initial_temperature = 0.2
    )")},
      {"sac", "Hopper-v5", text(kMujocoSac, R"(
      steps = 800_000
      updates_per_step = 0.25
      actor_lr = [1e-3, 1e-4]
      critic_lr = [1e-3, 1e-4]
      gamma = 0.995
      initial_temperature = 0.1
      target_entropy = -0.5
    )")},
      {"sac", "Humanoid-v5", text(kMujocoSac, R"(
      steps = 500_000
      updates_per_step = 0.125
      actor_lr = [1e-3, 1e-4]
      critic_lr = [1e-3, 1e-4]
      initial_temperature = 0.05
      target_entropy = -0.5
    )")},
      {"sac", "Walker2d-v5", text(kMujocoSac, R"(
      steps = 800_000
      updates_per_step = 0.25
      actor_lr = [1e-3, 1e-4]
      critic_lr = [1e-3, 1e-4]
      initial_temperature = 0.05
      target_entropy = -0.5
    )")},
      {"ppo", "MinAtar_Breakout-v0", kBreakout},
      {"ppo", "MinAtar_Breakout-v1", kBreakout},
      {"ppo", "Taxi-v3", kTaxi},
      {"ppo", "Taxi-v4", kTaxi},
      {"spdl", "PointMass2D", kPointMass2D},
      {"spdl", "PointMass3D", kPointMass3D},
      {"spdl ppo", "PointMass2D", kPointMassPpo},
      {"spdl ppo", "PointMass3D", kPointMassPpo},
      {"spdl ddpg", "PointMass2D", kPointMassOffPolicy},
      {"spdl ddpg", "PointMass3D", kPointMassOffPolicy},
      {"spdl td3", "PointMass2D", kPointMassOffPolicy},
      {"spdl td3", "PointMass3D", kPointMassOffPolicy},
      {"spdl sac", "PointMass2D", kPointMassSac},
      {"spdl sac", "PointMass3D", kPointMassSac},
      // The teacher is TeachMyAgent's, but with its alpha_percentage of 0.25 it may never reach the high
      // stumps.
      // Its tasks stay easy for about a million steps.
      {"spdl", "StumpTracks", R"(
      steps = 10_000_000
      initial_task_mean = [0, 6]
      easy_steps = 1_000_000
      alpha_percentage = 1
      teacher_update_frequency = 50_000
      teacher_update_offset = 200_000
      use_avg_performance = true
      test_every = 500_000
      mastery_grid = 10
      mastery_return = 230
    )"},
      // At 100 for a fall, it stands before a stump. With a shorter horizon, it sprints and trips.
      {"spdl ppo", "StumpTracks", R"(
      steps = 32_000_000
      envs = 64
      hidden = [192, 128]
      activation = "relu"
      initial_std = 0.5
      min_std = [0.3, 0.1]
      epochs = 4
      batch = 1024
      lr = [6e-4, 0]
      critic_lr_scale = 2
      max_norm = 1
      gamma = 0.997
      lambda = 0.9
      reward_clip = 6
      bootstrap_success = true
      recompute_advantages = true
    )"},
      {"spdl sac", "StumpTracks", R"(
      steps = 5_000_000
      envs = 32
      hidden = [128, 128]
      warmup = 20_000
      updates_per_step = 0.0625
      actor_lr = [1e-3, 1e-4]
      critic_lr = [1e-3, 1e-4]
      gamma = 0.993
      reward_clip = 3
      tau = 0.02
      actor_delay = 2
      initial_temperature = 0.02
      target_entropy = -0.5
    )"},
  };
  return all;
}

}  // namespace

void register_preset(Preset added) { presets().push_front(std::move(added)); }

std::string_view preset(std::string_view algorithm, std::string_view environment) {
  for (const Preset& candidate : presets()) {
    if (same_but_for_case(candidate.algorithm, algorithm) &&
        same_but_for_case(candidate.environment, environment))
      return candidate.settings;
  }
  return {};
}

std::string_view general_preset(std::string_view algorithm, const std::function<Spec()>& describe) {
  // Describing an environment may mean opening one.
  if (preset(algorithm, kAnyContinuous).empty()) return {};
  const Spec spec = describe();
  bool has_image = false;
  spec.observation.for_each_leaf([&](const Space& leaf, int64_t) { has_image |= leaf.is_image(); });
  return preset(algorithm, !spec.action.has_choices() ? kAnyContinuous
                           : has_image                ? kAnyImages
                                                      : kAnyDiscrete);
}

}  // namespace pullback
