#include <pullback/algos/ppo.h>
#include <pullback/runs/algorithms.h>
#include <pullback/runs/memory_limit.h>

namespace pullback {
namespace {

template <class Learner, class Options>
class RecipeFor final : public Recipe {
 public:
  static std::unique_ptr<Recipe> defaults() { return std::make_unique<RecipeFor>(); }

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

}  // namespace

const std::vector<Algorithm>& algorithms() {
  static const std::vector<Algorithm> all{
      {"ppo", "proximal policy optimisation, for continuous or discrete actions",
       RecipeFor<Ppo, PpoOptions>::defaults},
  };
  return all;
}

}  // namespace pullback
