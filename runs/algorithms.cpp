#include <pullback/algos/ddpg.h>
#include <pullback/algos/ppo.h>
#include <pullback/runs/algorithms.h>
#include <pullback/runs/memory_limit.h>

namespace pullback {
namespace {

template <class Learner, class Options>
class RecipeFor final : public Recipe {
 public:
  explicit RecipeFor(Options options) : options_(std::move(options)) {}

  std::vector<Option> declare() override { return options_.declare(); }

  std::unique_ptr<Agent> build(const BatchSpec& spec, uint64_t seed, Device device) const override {
    Options options = options_;
    options.seed = seed;
    options.device = device;
    require_memory(Learner::bytes_needed(spec, options));
    return std::make_unique<Learner>(spec, options);
  }

 private:
  Options options_;
};

template <class Learner, class Options>
std::unique_ptr<Recipe> recipe(Options defaults) {
  return std::make_unique<RecipeFor<Learner, Options>>(std::move(defaults));
}

}  // namespace

const std::vector<Algorithm>& algorithms() {
  static const std::vector<Algorithm> all{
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
