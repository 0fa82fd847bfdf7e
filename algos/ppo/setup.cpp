// PPO's options, and how they become an agent.
#include <pullback/algos/ppo.h>
#include <pullback/algos/vision.h>
#include <pullback/nn/min_gru.h>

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

/// An MLP's hidden layers, with the weights of its last one too.
struct Torso {
  Mlp mlp;
  double output_scale;

  Tensors init(Generator& generator) const { return Network(mlp, output_scale).init(generator); }
  Tensor operator()(const Tensors& weights, const Tensor& x) const { return mlp.features(weights, x); }
};

struct LastLayer {
  Mlp mlp;

  static Tensors init(Generator&) { return {}; }
  Tensor operator()(const Tensors& weights, const Tensor& x) const { return mlp.head(weights, x); }
};

Network memory_of(const std::string& name, int64_t inputs, int64_t width) {
  if (width == 0) return Network::identity(name, inputs);
  const MinGru memory(name + ".memory", inputs, width);
  return {name, inputs, memory.outputs(), memory};
}

}  // namespace

std::vector<Option> PpoOptions::declare() {
  constexpr Range kCount{1, 1 << 24};
  return with_network_options(
      *this,
      {
          {"sequence", &sequence,
           "with memory, the steps through which a gradient flows; at most rollout and batch", kCount},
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
          reward_clip_option(reward_clip),
          {"bootstrap_success", &bootstrap_success,
           "follow a rewarded termination with the mean value, not 0; for goals that the agent cannot see "
           "coming"},
          {"recompute_advantages", &recompute_advantages,
           "estimate advantages again before each epoch, with the critic as it then is"},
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
      spec_(as_seen_with(options, within_limits(spec, options))),
      options_(options),
      encoder_(spec_.observation, options.normalize_observations, options.device),
      head_("actor", spec.action),
      networks_(make_networks()),
      weights_(parameters(initial_weights())),
      optimizer_(parameter_groups()),
      clip_(options.clip, "clip", options.device),
      min_std_(options.min_std, "min_std", options.device),
      reward_scaler_(spec.count, options.gamma, options.device),
      rollout_(options.rollout, spec_, head_.blank(weights_, 1, options.device)->mode(),
               zeros({1, head_.outputs()}),
               recorded_with_actions(zeros({1}), zeros({1, networks_.state_size()}))),
      exploration_(options.seed, "exploration", options.device),
      shuffling_(options.seed, "shuffle", options.device),
      noise_(draw_noise(), "noise"),
      length_(has_memory() ? std::min({options.sequence, options.rollout, options.batch}) : 1),
      order_(zeros({(options.rollout + length_ - 1) / length_ * spec.count}, DType::int32, options.device),
             "order"),
      position_(zeros({}, DType::int32, options.device), "position"),
      memory_(zeros({spec.count, networks_.state_size()}, DType::float32, options.device), "memory"),
      next_memory_(memory_.read(), "next_memory"),
      is_first_(tensor(false, options.device), "is_first"),
      first_kl_(tensor(0.0F, options.device), "first_kl"),
      means_(
          {"policy_loss", "value_loss", "entropy", "kl", "clip_share", "explained_variance", "gradient_norm"},
          options.device) {}

Ppo::Networks Ppo::make_networks() const {
  constexpr double kActorScale =
      0.01;  // Small last weights make the first policy nearly the same in every state.
  // A network of the user's own sees the pixels, unless memory stands before it.
  const Network vision = options_.network && options_.memory == 0
                             ? Network::identity("actor", encoder_.size())
                             : convolutions("actor", encoder_);
  const auto memory = [&](const char* name) { return memory_of(name, vision.outputs(), options_.memory); };
  const int64_t inputs = memory("actor").outputs(), outputs = head_.outputs();
  if (!options_.shared_network) {
    return {vision, memory("actor").then(make_network(options_, "actor", inputs, outputs, kActorScale)),
            memory("critic").then(make_network(options_, "critic", inputs, 1))};
  }
  const Mlp mlp("actor", inputs, options_.hidden, outputs, options_.activation, options_.precision,
                options_.layer_norm);
  const int64_t features = mlp.sizes()[mlp.layers() - 1];
  Network torso("actor", inputs, features, Torso{mlp, kActorScale});
  torso.description = Network(mlp).description;
  return {vision.then(memory("actor")).then(torso),
          {"actor", features, outputs, LastLayer{mlp}},
          Mlp("critic", features, {}, 1)};
}

Tensors Ppo::initial_weights() const {
  Generator generator(options_.seed, "weights", options_.device);
  Tensors initial = networks_.trunk.then(networks_.actor).init(generator);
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
  if (spec_.ranks.size() == 1 || rows < kLeastRows || !networks_.trunk.is_identity() ||
      !options_.device.is_host())
    return false;
  return rows * flatten(weights_.starting_with("critic.")).count() >= kLeastProducts;
}

}  // namespace pullback
