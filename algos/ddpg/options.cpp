#include <algorithm>

#include <pullback/algos/ddpg.h>
#include <pullback/algos/parts/limits.h>
#include <pullback/algos/parts/networks.h>
#include <pullback/algos/parts/option.h>

namespace pullback {

namespace {

double bytes_for_replay(int64_t capacity, const Spec& spec) {
  return static_cast<double>(capacity) *
         static_cast<double>(4 * (2 * spec.observation.size() + spec.action.size() + 1) + 1);
}

}  // namespace

std::vector<Option> DdpgOptions::declare() {
  std::vector<Option> options{
      {"hidden", &hidden, "widths of the hidden layers", {1, 16384}},
      {"activation", Choice(&activation, kActivationNames), "activation of the hidden layers"},
      {"precision", Choice(&precision, kPrecisionNames),
       "what layers of 64 by 64 or more round their operands to"},
      {"replay", &replay, "how many of the latest transitions are kept", {1, 1e10}},
      {"warmup", &warmup, "steps of uniformly random actions, before the first update", {0, 1e15}},
      {"batch", &batch, "transitions in a minibatch", {1, 1 << 24}},
      {"updates_per_step", &updates_per_step, "minibatches for each step of one environment", {1e-6, 1000}},
      {"actor_lr", &actor_lr, "the actor's learning rate"},
      {"critic_lr", &critic_lr, "the critics' learning rate"},
      {"actor_max_norm", &actor_max_norm, "largest norm of the actor's gradient; 0 is off"},
      {"critic_max_norm", &critic_max_norm, "largest norm of the critics' gradient; 0 is off"},
      {"actor_weight_decay", &actor_weight_decay, "shrinks the actor's weights, as in AdamW"},
      {"critic_weight_decay", &critic_weight_decay, "shrinks the critics' weights, as in AdamW"},
      {"actor_l2", &actor_l2, "adds this multiple of the actor's weights to its gradient"},
      {"critic_l2", &critic_l2, "adds this multiple of the critics' weights to their gradient"},
      {"gamma", &gamma, "discount", kFraction},
      {"tau",
       &tau,
       "how far the target networks move with each of the actor's updates",
       {0, 1, /*excludes_low=*/true}},
      {"critics", &critics, "how many critics there are; the lowest of their targets counts", {1, 16}},
      {"actor_delay", &actor_delay, "updates of the critics for each one of the actor", {1, 1000}},
      {"target_noise", &target_noise, "deviation of the noise on the target's next actions"},
      {"target_noise_clip", &target_noise_clip, "that noise is clipped to plus or minus this"},
      {"normalize_observations", &normalize_observations,
       "standardise observations by their running mean and deviation"},
  };
  std::ranges::move(noise.declare(), std::back_inserter(options));
  return options;
}

const BatchSpec& within_limits(const BatchSpec& spec, const DdpgOptions& options) {
  validated(options);
  const Space& action = spec.action;
  if (action.is_discrete()) {
    fail<InputError>("DDPG and TD3 need continuous actions, but this action space is Discrete(",
                     action.choices, "); use PPO");
  }
  for (int64_t i = 0; i < action.size(); ++i) {
    if (action.is_bounded(i)) continue;
    fail<InputError>("DDPG and TD3 need bounded actions, but element ", i, " has bounds [", action.low[i],
                     ", ", action.high[i], ']');
  }
  if (options.batch > options.replay)
    fail<InputError>("batch (", options.batch, ") is larger than replay (", options.replay, ')');
  return spec;
}

double bytes_needed(const BatchSpec& spec, const DdpgOptions& options) {
  // Each weight has a target, two moments and a gradient, and some of those are staged for updates.
  constexpr double kPerWeight = 10;
  const Mlp critic("critic", within_limits(spec, options).observation.size() + spec.action.size(),
                   options.hidden, 1);
  const auto rows = static_cast<double>(std::max(options.batch, spec.count));
  const double network = kPerWeight * weight_count(critic) + 2 * rows * unit_count(critic);
  return bytes_for_replay(options.replay, spec) +
         sizeof(float) * static_cast<double>(options.critics + 1) * network;
}

}  // namespace pullback
