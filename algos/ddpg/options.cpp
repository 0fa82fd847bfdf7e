// DDPG's options, and how they become an agent.
#include <pullback/algos/ddpg.h>
#include <pullback/algos/vision.h>

namespace pullback {
namespace {

const BatchSpec& within_limits(const BatchSpec& spec, const DdpgOptions& options) {
  const Space& action = spec.action;
  if (action.kind != Space::Kind::box) {
    fail<InputError>("DDPG and TD3 need continuous actions, but this action space is ",
                     action.is_discrete() ? text("Discrete(", action.choices, ')') : "no Box", "; use PPO");
  }
  for (int64_t i = 0; i < action.size(); ++i) {
    if (action.is_bounded(i)) continue;
    fail<InputError>("DDPG and TD3 need bounded actions, but element ", i, " has bounds [", action.low[i],
                     ", ", action.high[i], ']');
  }
  if (options.memory > 0)
    fail<InputError>("DDPG and TD3 cannot train memory, because they learn from single steps; use PPO");
  if (options.batch > options.replay)
    fail<InputError>("batch (", options.batch, ") is larger than replay (", options.replay, ')');
  return spec;
}

std::vector<Network> make_critics(const DdpgOptions& options, int64_t inputs) {
  std::vector<Network> critics;
  for (int64_t i = 0; i < options.critics; ++i)
    critics.push_back(make_network(options, text("critic", i), inputs, 1));
  return critics;
}

}  // namespace

std::vector<Option> DdpgOptions::declare() {
  std::vector<Option> options{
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
  return with_network_options(*this, options);
}

Ddpg::Ddpg(const BatchSpec& spec, const DdpgOptions& options)
    : Agent(settings_of(validated(options))),
      spec_(as_seen_with(options, within_limits(spec, options))),
      options_(options),
      encoder_(spec_.observation, options.normalize_observations, options.device),
      vision_(options.network ? Network::identity("actor", encoder_.size())
                              : convolutions("actor", encoder_)),
      actor_(make_network(options, "actor", vision_.outputs(), spec.action.size())),
      critics_(make_critics(options, vision_.outputs() + spec.action.size())),
      weights_(parameters(initial_weights())),
      targets_(variables(weights_)),
      actor_optimizer_(actor_weights(), {.lr = options.actor_lr,
                                         .weight_decay = options.actor_weight_decay,
                                         .l2 = options.actor_l2,
                                         .max_norm = options.actor_max_norm}),
      critic_optimizer_(critic_weights(), {.lr = options.critic_lr,
                                           .weight_decay = options.critic_weight_decay,
                                           .l2 = options.critic_l2,
                                           .max_norm = options.critic_max_norm}),
      replay_(options.replay, spec_, options.seed, options.device),
      noise_({spec.count, spec.action.size()}, options.noise, options.seed, options.device),
      warmup_(options.seed, "warmup", options.device),
      smoothing_(options.seed, "smoothing", options.device),
      means_({"critic_loss", "actor_loss", "q", "critic_gradient_norm", "actor_gradient_norm"},
             options.device) {}

Variables Ddpg::critic_weights() const {
  Variables own = weights_.starting_with("critic");
  if (!vision_.is_identity()) own.add_all(weights_.starting_with("actor.image"));
  return own;
}

Variables Ddpg::actor_weights() const {
  const Variables others = critic_weights();
  Variables own;
  for (const auto& [name, weight] : weights_) {
    if (!others.contains(name)) own.add(name, weight);
  }
  return own;
}

Tensors Ddpg::initial_weights() const {
  Generator generator(options_.seed, "weights", options_.device);
  Tensors initial = vision_.then(actor_).init(generator);
  for (const Network& critic : critics_) initial.add_all(critic.init(generator));
  return initial;
}

}  // namespace pullback
