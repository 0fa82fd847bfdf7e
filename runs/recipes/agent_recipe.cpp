#include <utility>

#include <pullback/algos/ddpg.h>
#include <pullback/algos/parts/limits.h>
#include <pullback/algos/ppo.h>
#include <pullback/engine/ranks/cooperation.h>
#include <pullback/envs/batch/batch.h>
#include <pullback/runs/recipes/agent_recipe.h>
#include <pullback/runs/recipes/memory_limit.h>

namespace pullback {
namespace {

template <class Kind, class Options>
class RecipeFor final : public AgentRecipe {
 public:
  explicit RecipeFor(Options options) : options_(std::move(options)) {}

  std::unique_ptr<Agent> make_agent(const BatchSpec& spec, const RunContext& context) const override {
    Options options = options_;
    options.seed = context.seed;
    options.device = context.device;
    require_memory(
        bytes_needed(spec, options) + bytes_for_envs(spec, own_share(spec.ranks, spec.count).size()),
        context.concurrent_runs);
    return std::make_unique<Kind>(spec, options);
  }

 private:
  std::vector<Option> declare_agent() override { return options_.declare(); }

  Options options_;
};

template <class Kind, class Options>
std::unique_ptr<AgentRecipe> recipe(Options defaults) {
  return std::make_unique<RecipeFor<Kind, Options>>(std::move(defaults));
}

struct Players {
  Envs batch;
  std::unique_ptr<Agent> agent;
};

class OwningPlay final : Players, public Play {
 public:
  explicit OwningPlay(Players players) : Players(std::move(players)), Play(*agent, batch) {}
};

}  // namespace

std::vector<Option> AgentRecipe::declare() {
  std::vector<Option> options = declare_agent();
  options.insert(options.begin(), {"envs", &envs_, "environments that step together", {1, 1 << 20}});
  return options;
}

Envs AgentRecipe::make_envs(const RunContext& context) const {
  // One may be slow to make, so the batch's first is the one that is measured.
  bool is_first = true;
  const auto make_one = [&] {
    std::unique_ptr<detail::AnyEnvironment> one = context.environment.make_one();
    if (std::exchange(is_first, false))
      require_memory(bytes_for_envs(one->spec(), own_share(context.ranks, envs_).size()),
                     context.concurrent_runs);
    return one;
  };
  return EnvironmentType{make_one}.make(
      envs_, {.seed = context.seed, .device = context.device, .ranks = context.ranks});
}

std::unique_ptr<Practice> AgentRecipe::build(const RunContext& context) const {
  Envs envs = make_envs(context);
  std::unique_ptr<Agent> agent = make_agent(envs.spec(), context);
  return std::make_unique<OwningPlay>(Players{std::move(envs), std::move(agent)});
}

EvaluateOptions AgentRecipe::exam(const RunContext& context, int64_t episodes) const {
  EvaluateOptions options{.episodes = episodes, .seed = context.seed, .max_steps = context.max_steps};
  if (!context.is_built_in) options.envs = std::min(options.envs, envs_);
  return options;
}

Evaluation AgentRecipe::evaluate(const std::filesystem::path& folder, const RunContext& context,
                                 int64_t episodes) const {
  return pullback::evaluate(Policy::load(folder), context.environment, exam(context, episodes));
}

const std::vector<AgentAlgorithm>& agent_algorithms() {
  static const std::vector<AgentAlgorithm> all{
      {"ppo", "proximal policy optimisation, for continuous or discrete actions",
       [] { return recipe<Ppo>(PpoOptions{}); }},
      {"ddpg", "deep deterministic policy gradient, for bounded continuous actions",
       [] { return recipe<Ddpg>(DdpgOptions{}); }},
      {"td3", "DDPG with two critics, a delayed actor and smoothed targets",
       [] { return recipe<Ddpg>(td3()); }},
  };
  return all;
}

}  // namespace pullback
