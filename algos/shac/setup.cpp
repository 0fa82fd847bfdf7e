// SHAC's options, how they become a learner, and its entry in the registry.
#include <pullback/algos/action_head.h>
#include <pullback/algos/registry.h>
#include <pullback/algos/shac.h>
#include <pullback/envs/tensor/tensor_batch.h>

namespace pullback {
namespace {

constexpr int64_t kLongestWindow = 10'000;

Envs differentiable_envs(const EnvironmentType& environment, const ShacOptions& options) {
  if (dynamic_cast<const detail::TensorRow*>(environment.make_one().get()) == nullptr) {
    fail<InputError>(
        "SHAC differentiates through its environment, so that must be a TensorEnv, as "
        "CartPoleSwingUp and Quadrotor are; for any other, use PPO or SAC");
  }
  const Space action = environment.spec().action;
  for (int64_t i = 0; i < action.size(); ++i) {
    if (action.is_integer() || !action.is_bounded(i))
      fail<InputError>("SHAC needs continuous actions with bounds; use PPO");
  }
  return environment.make(options.envs, {options.seed, options.device, options.ranks});
}

int64_t window_length(int64_t horizon, int64_t max_steps) {
  if (horizon > 0) return max_steps > 0 ? std::min(horizon, max_steps) : horizon;
  if (max_steps == 0 || max_steps > kLongestWindow)
    fail<InputError>("a horizon of 0 takes whole episodes, so max_steps must be from 1 to ", kLongestWindow);
  return max_steps;
}

class ShacConfig final : public AlgorithmConfig {
 public:
  std::vector<Option> declare() override { return options_.declare(); }

  std::shared_ptr<Algorithm> build(const RunContext& context) const override {
    auto shac = std::make_shared<Shac>(context.environment, in_context(options_, context));
    shac->use_threads(context.threads);
    return shac;
  }

  Evaluation evaluate(const RunContext& context, const TrainedRun& run,
                      EvaluateOptions options) const override {
    return pullback::evaluate(run.policy, context.environment, options);
  }

  std::unique_ptr<Agent> make_agent(const BatchSpec& /*spec*/, const RunContext& /*context*/) const override {
    fail<InputError>(
        "SHAC works only inside its simulator, so it cannot be an agent, a student, or sampled from; use SAC "
        "or PPO");
  }

 private:
  ShacOptions options_;
};

}  // namespace

NamedAlgorithm shac_algorithm() {
  return {"shac", "short-horizon actor-critic, which differentiates through a tensor environment",
          [] { return std::make_unique<ShacConfig>(); }};
}

std::vector<Option> ShacOptions::declare() {
  return with_network_options(
      *this,
      {{"envs", &envs, "environments that step together", {1, 1 << 20}},
       {"horizon",
        &horizon,
        "steps through which a gradient flows; 0 is whole episodes, with no critic",
        {0, kLongestWindow}},
       {"epochs", &epochs, "the critic's passes over each window", {1, 1000}},
       {"minibatches", &minibatches, "the critic's steps in each pass", {1, 64}},
       {"actor_lr", &actor_lr, "the actor's learning rate"},
       {"critic_lr", &critic_lr, "the critic's learning rate"},
       {"max_norm", &max_norm, "largest gradient norm, for the actor and the critic apart; 0 is off"},
       {"gamma", &gamma, "discount", kFraction},
       {"lambda", &lambda,
        "how far the critic's targets look ahead, from one step (0) to the whole window (1)", kFraction},
       {"initial_std", &initial_std, "a new policy's deviation, before the tanh that bounds its actions",
        kPositive},
       {"entropy_weight", &entropy_weight,
        "weight of the entropy bonus, which keeps actions off their bounds"},
       {"normalize_observations", &normalize_observations,
        "standardise observations by their running mean and deviation"}});
}

Shac::Shac(const EnvironmentType& environment, const ShacOptions& options)
    : Learner(settings_of(validated(options))),
      Algorithm(*this, {options.ranks}),
      options_(options),
      envs_(differentiable_envs(environment, options)),
      batch_(static_cast<TensorBatch&>(envs_.batch())),
      steps_(window_length(options.horizon, envs_.spec().max_steps)),
      encoder_(envs_.spec().observation.flattened(), options.normalize_observations, options.device),
      actor_(
          make_network(options, "actor", encoder_.size(), envs_.spec().action.size(), /*output_scale=*/0.1)),
      critic_(make_network(options, "critic", encoder_.size(), 1)),
      weights_(parameters(initial_weights())),
      actor_optimizer_(weights_.starting_with("actor."),
                       {.lr = options.actor_lr, .beta1 = 0.7, .beta2 = 0.95, .max_norm = options.max_norm}),
      entropy_weight_(options.entropy_weight, "entropy_weight", options.device),
      reward_scaler_(options.envs, options.gamma, options.device),
      exploration_(options.seed, "exploration", options.device),
      shuffling_(options.seed, "shuffle", options.device),
      means_({"actor_loss", "critic_loss", "entropy", "actor_gradient_norm"}, options.device) {
  if (actor_.state_size() + critic_.state_size() > 0) fail<InputError>("SHAC cannot train memory; use PPO");
  if (!has_critic()) return;
  critic_optimizer_.emplace(
      weights_.starting_with("critic."),
      AdamOptions{.lr = options.critic_lr, .beta1 = 0.7, .beta2 = 0.95, .max_norm = options.max_norm});
}

Tensors Shac::initial_weights() const {
  Generator generator(options_.seed, "weights", options_.device);
  Tensors initial = actor_.init(generator);
  initial.add_all(ActionHead("actor", envs_.spec().action).init(options_.initial_std, options_.device));
  if (has_critic()) initial.add_all(critic_.init(generator));
  return initial;
}

}  // namespace pullback
