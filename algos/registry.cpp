#include <pullback/algos/ddpg.h>
#include <pullback/algos/ppo.h>
#include <pullback/algos/registry.h>
#include <pullback/algos/sac.h>

namespace pullback {

std::vector<NamedAlgorithm>& agents() {
  static std::vector<NamedAlgorithm> all{
      named_agent<Ppo, PpoOptions>("ppo", "proximal policy optimisation, for continuous or discrete actions"),
      named_agent<Ddpg, DdpgOptions>("ddpg",
                                     "deep deterministic policy gradient, for bounded continuous actions"),
      named_agent<Ddpg>("td3", "DDPG with two critics, a delayed actor and smoothed targets", td3()),
      named_agent<Sac, SacOptions>("sac", "soft actor-critic, for bounded continuous actions"),
  };
  return all;
}

std::unique_ptr<AgentConfig> NamedAlgorithm::agent_defaults() const {
  std::unique_ptr<AlgorithmConfig> config = defaults();
  if (dynamic_cast<AgentConfig*>(config.get()) == nullptr) return nullptr;
  return std::unique_ptr<AgentConfig>(static_cast<AgentConfig*>(config.release()));
}

std::vector<Option> AgentConfig::declare() {
  std::vector<Option> options = declare_agent();
  options.insert(options.begin(), {"envs", &envs_, "environments that step together", {1, 1 << 20}});
  return options;
}

Envs AgentConfig::make_envs(const RunContext& context) const {
  Envs envs = context.environment.make(
      envs_, {.seed = context.seed, .device = context.device, .ranks = context.ranks});
  envs.use_threads(context.threads);
  return envs;
}

std::shared_ptr<Algorithm> AgentConfig::build(const RunContext& context) const {
  struct Parts {
    Parts(const AgentConfig& config, const RunContext& given)
        : envs(config.make_envs(given)), agent(config.make_agent(envs.spec(), given)) {}

    Envs envs;
    std::unique_ptr<Agent> agent;
    Play play{*agent, envs};
  };
  const auto parts = std::make_shared<Parts>(*this, context);
  parts->play.traits().settings.merge(settings(context));
  return {parts, &parts->play};
}

EvaluateOptions AgentConfig::with_env_limit(const RunContext& context, EvaluateOptions options) const {
  if (!context.environment.is_plentiful) options.envs = std::min(options.envs, envs_);
  return options;
}

Evaluation AgentConfig::evaluate(const RunContext& context, const TrainedRun& run,
                                 EvaluateOptions options) const {
  return pullback::evaluate(run.policy, context.environment, with_env_limit(context, options));
}

}  // namespace pullback
