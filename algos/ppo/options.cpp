// PPO's options, and how they become an agent.
#include <pullback/algos/ppo.h>

namespace pullback {
namespace {

const BatchSpec& within_limits(const BatchSpec& spec, const PpoOptions& options) {
  constexpr int64_t kMostRows = 1 << 26;
  if (spec.count < 1 || spec.count > kMostRows / options.rollout) {
    fail<InputError>("rollout times the number of environments must be from 1 to ", kMostRows, ", but is ",
                     options.rollout, " times ", spec.count);
  }
  if (options.shared_network && (options.network || !options.critic_hidden.empty()))
    fail<InputError>(
        "with shared_network the critic is one more output of the actor's MLP, so it takes no critic_hidden "
        "or network");
  return spec;
}

/// One more output of the actor's hidden layers.
struct SharedCritic {
  Mlp actor, head;

  Tensors init(Generator& generator) const { return head.init(generator); }
  Tensor operator()(const Tensors& weights, const Tensor& x) const {
    return head(weights, actor.features(weights, x));
  }
};

}  // namespace

std::vector<Option> PpoOptions::declare() {
  constexpr Range kCount{1, 1 << 24};
  return with_network_options(
      *this,
      {
          {"shared_network", &shared_network, "make the critic one more output of the actor's hidden layers"},
          {"initial_std", &initial_std,
           "a new policy's deviation of continuous actions, on a scale where the bounds are -1 and 1",
           kPositive},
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
      });
}

Ppo::Ppo(const BatchSpec& spec, const PpoOptions& options)
    : Agent(settings_of(validated(options))),
      spec_(within_limits(spec, options)),
      options_(options),
      encoder_(spec.observation, options.normalize_observations, options.device),
      head_("actor", spec.action),
      networks_(make_networks()),
      weights_(parameters(initial_weights())),
      optimizer_(parameter_groups()),
      clip_(options.clip, "clip", options.device),
      min_std_(options.min_std, "min_std", options.device),
      reward_scaler_(spec.count, options.gamma, options.device),
      rollout_(options.rollout, spec, head_.blank(weights_, 1, options.device)->mode(),
               zeros({1, head_.outputs()})),
      exploration_(options.seed, "exploration", options.device),
      shuffling_(options.seed, "shuffle", options.device),
      noise_(draw_noise(), "noise"),
      order_(zeros({rollout_.rows()}, DType::int32, options.device), "order"),
      position_(zeros({}, DType::int32, options.device), "position"),
      is_first_(tensor(false, options.device), "is_first"),
      first_kl_(tensor(0.0F, options.device), "first_kl"),
      means_(
          {"policy_loss", "value_loss", "entropy", "kl", "clip_share", "explained_variance", "gradient_norm"},
          options.device) {}

Ppo::Networks Ppo::make_networks() const {
  constexpr double kActorScale =
      0.01;  // Small last weights make the first policy nearly the same in every state.
  const int64_t inputs = encoder_.size();
  const Network actor = make_network(options_, "actor", inputs, head_.outputs(), kActorScale);
  if (!options_.shared_network) {
    const Network critic = make_network(options_, "critic", inputs, 1);
    return {actor, critic, [=](const Tensors& weights, const Tensor& x) {
              return std::pair{actor(weights, x), critic(weights, x)};
            }};
  }
  const Mlp torso("actor", inputs, options_.hidden, head_.outputs(), options_.activation, options_.precision,
                  options_.layer_norm);
  const SharedCritic critic{torso, Mlp("critic", torso.sizes()[torso.layers() - 1], {}, 1)};
  return {actor, {"critic", inputs, 1, critic}, [critic](const Tensors& weights, const Tensor& x) {
            const Tensor features = critic.actor.features(weights, x);
            return std::pair{critic.actor.head(weights, features), critic.head(weights, features)};
          }};
}

Tensors Ppo::initial_weights() const {
  Generator generator(options_.seed, "weights", options_.device);
  Tensors initial = networks_.actor.init(generator);
  initial.add_all(networks_.critic.init(generator));
  initial.add_all(head_.init(options_.initial_std, options_.device));
  return initial;
}

std::vector<ParameterGroup<AdamOptions>> Ppo::parameter_groups() const {
  const auto group = [&](const char* prefix, double scale) {
    const Schedule lr = linear(scale * options_.lr.start, scale * options_.lr.end);
    return ParameterGroup<AdamOptions>{
        weights_.starting_with(prefix),
        {.lr = lr, .epsilon = options_.adam_epsilon, .max_norm = options_.max_norm}};
  };
  return {group("actor.", 1), group("critic.", options_.critic_lr_scale)};
}

bool Ppo::gains_from_ranks() const {
  // A network's gradient must take far longer than sending it.
  constexpr int64_t kLeastProducts = 1 << 21, kLeastRows = 512;
  const int64_t rows = std::min(options_.batch, rollout_.rows());
  if (spec_.ranks.size() == 1 || rows < kLeastRows || options_.shared_network || !options_.device.is_host())
    return false;
  return rows * flatten(weights_.starting_with("critic.")).count() >= kLeastProducts;
}

}  // namespace pullback
