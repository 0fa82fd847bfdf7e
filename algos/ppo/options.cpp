#include <algorithm>

#include <pullback/algos/parts/limits.h>
#include <pullback/algos/parts/networks.h>
#include <pullback/algos/parts/option.h>
#include <pullback/algos/ppo.h>

namespace pullback {

std::vector<Option> PpoOptions::declare() {
  constexpr Range kCount{1, 1 << 24};
  return {
      {"hidden", &hidden, "widths of the hidden layers", {1, 16384}},
      {"activation", Choice(&activation, kActivationNames), "activation of the hidden layers"},
      {"precision", Choice(&precision, kPrecisionNames),
       "what layers of 64 by 64 or more round their operands to"},
      {"shared_network", &shared_network, "make the critic one more output of the actor's hidden layers"},
      {"initial_std", &initial_std,
       "a new policy's deviation of continuous actions, on a scale where the bounds are -1 and 1", kPositive},
      {"min_std", &min_std,
       "each update ends by raising the deviation to this, or to initial_std if that is less"},
      {"rollout", &rollout, "steps from each environment between updates", kCount},
      {"epochs", &epochs, "passes over each rollout", kCount},
      {"batch", &batch, "rows in a minibatch; an epoch's last one takes what is left", kCount},
      {"lr", &lr, "Adam's learning rate"},
      {"critic_lr_scale", &critic_lr_scale, "the critic's rate as a multiple of lr"},
      {"adam_epsilon", &adam_epsilon, "added to the root in Adam's denominator", kPositive},
      {"max_norm", &max_norm, "largest gradient norm, for the actor and the critic apart; 0 is off"},
      {"gamma", &gamma, "discount", kFraction},
      {"lambda", &lambda, "how far advantages look ahead, from one step (0) to the whole episode (1)",
       kFraction},
      {"bootstrap_success", &bootstrap_success,
       "follow a rewarded termination with the mean value, not 0; for goals that the agent cannot see "
       "coming"},
      {"clip", &clip, "how far the probability ratio may move from 1"},
      {"value_weight", &value_weight, "weight of the critic's squared error"},
      {"entropy_weight", &entropy_weight, "weight of the entropy bonus"},
      {"value_clip", &value_clip, "how far a value may move from the rollout's; 0 is off"},
      {"max_kl", &max_kl, "end an update once a minibatch's KL divergence passes this; 0 is off"},
      {"normalize_observations", &normalize_observations,
       "standardise observations by their running mean and deviation"},
      {"normalize_rewards", &normalize_rewards,
       "divide rewards by the running deviation of the discounted return"},
      {"normalize_advantages", &normalize_advantages, "standardise advantages over each rollout"},
  };
}

const BatchSpec& within_limits(const BatchSpec& spec, const PpoOptions& options) {
  constexpr int64_t kMostRows = 1 << 26;
  validated(options);
  if (spec.count < 1 || spec.count > kMostRows / options.rollout) {
    fail<InputError>("rollout times the number of environments must be from 1 to ", kMostRows, ", but is ",
                     options.rollout, " times ", spec.count);
  }
  return spec;
}

double bytes_needed(const BatchSpec& spec, const PpoOptions& options) {
  // Each weight has two moments and a gradient, and copies of those are staged for updates and checkpoints.
  constexpr double kPerWeight = 12, kPerRolloutValue = 6, kNetworks = 2;
  const auto rows = static_cast<double>(within_limits(spec, options).count * options.rollout);
  const Mlp network("actor", spec.observation.size(), options.hidden,
                    detail::ActionHead("actor", spec.action).outputs());
  const auto stored = static_cast<double>(network.sizes().front() + network.sizes().back() + 4);
  // Row blocks often need far less than this for activations, but the compiler does not promise them.
  const double activations =
      std::max(rows * static_cast<double>(std::ranges::max(network.sizes())),
               kNetworks * std::min(rows, static_cast<double>(options.batch)) * unit_count(network));
  return sizeof(float) *
         (kNetworks * kPerWeight * weight_count(network) + kPerRolloutValue * rows * stored + activations);
}

}  // namespace pullback
