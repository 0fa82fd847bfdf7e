#include <utility>

#include <pullback/algos/ddpg.h>
#include <pullback/algos/ppo.h>
#include <pullback/engine/ranks/cooperation.h>
#include <pullback/envs/batch/batch.h>
#include <pullback/runs/algorithms.h>
#include <pullback/runs/checkpoint.h>
#include <pullback/runs/maml_recipe.h>
#include <pullback/runs/memory_limit.h>
#include <pullback/runs/spdl_recipe.h>

namespace pullback {
namespace {

template <class Kind, class Options>
class RecipeFor final : public AgentRecipe {
 public:
  explicit RecipeFor(Options options) : options_(std::move(options)) {}

  std::unique_ptr<Agent> make_agent(const BatchSpec& spec, const Setting& setting) const override {
    Options options = options_;
    options.seed = setting.seed;
    options.device = setting.device;
    require_memory(
        Kind::bytes_needed(spec, options) + bytes_for_envs(spec, own_share(spec.ranks, spec.count).size()),
        setting.concurrent_runs);
    return std::make_unique<Kind>(spec, options);
  }

 private:
  std::vector<Option> declare_agent() override { return options_.declare(); }

  Options options_;
};

template <class Kind, class Options>
std::unique_ptr<Recipe> recipe(Options defaults) {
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

Evaluation Recipe::evaluate(const std::filesystem::path& folder, const Setting& setting,
                            int64_t episodes) const {
  return pullback::evaluate(Policy::load(folder), setting.environment, {episodes, setting.seed});
}

std::vector<Option> AgentRecipe::declare() {
  std::vector<Option> options = declare_agent();
  options.insert(options.begin(), {"envs", &envs_, "environments that step together", {1, 1 << 20}});
  return options;
}

Envs AgentRecipe::make_envs(const Setting& setting) const {
  // One may be slow to make, so the batch's first is the one that is measured.
  bool is_first = true;
  const auto make_one = [&] {
    std::unique_ptr<detail::AnyEnvironment> one = setting.environment.make_one();
    if (std::exchange(is_first, false))
      require_memory(bytes_for_envs(one->spec(), own_share(setting.ranks, envs_).size()),
                     setting.concurrent_runs);
    return one;
  };
  return EnvironmentType{make_one}.make(
      envs_, {.seed = setting.seed, .device = setting.device, .ranks = setting.ranks});
}

std::unique_ptr<Practice> AgentRecipe::build(const Setting& setting) const {
  Envs envs = make_envs(setting);
  std::unique_ptr<Agent> agent = make_agent(envs.spec(), setting);
  return std::make_unique<OwningPlay>(Players{std::move(envs), std::move(agent)});
}

const std::vector<Algorithm>& algorithms() {
  static const std::vector<Algorithm> all{
      {"ppo", "proximal policy optimisation, for continuous or discrete actions",
       [] { return recipe<Ppo>(PpoOptions{}); }},
      {"ddpg", "deep deterministic policy gradient, for bounded continuous actions",
       [] { return recipe<Ddpg>(DdpgOptions{}); }},
      {"td3", "DDPG with two critics, a delayed actor and smoothed targets",
       [] { return recipe<Ddpg>(td3()); }},
      {"maml", "meta-learning of weights that adapt in a few steps, for environments with tasks",
       []() -> std::unique_ptr<Recipe> { return std::make_unique<MamlRecipe>(); }},
      {"spdl", "a self-paced curriculum of tasks, for a PPO, DDPG or TD3 student", spdl_recipe},
  };
  return all;
}

}  // namespace pullback
