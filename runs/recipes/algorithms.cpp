#include <pullback/runs/recipes/agent_recipe.h>
#include <pullback/runs/recipes/algorithms.h>
#include <pullback/runs/recipes/maml_recipe.h>
#include <pullback/runs/recipes/spdl_recipe.h>

namespace pullback {

const std::vector<Algorithm>& algorithms() {
  static const std::vector<Algorithm> all = [] {
    std::vector<Algorithm> list;
    for (const auto& [name, summary, defaults] : agent_algorithms())
      list.push_back({name, summary, defaults});
    list.push_back({"maml", "meta-learning of weights that adapt in a few steps, for environments with tasks",
                    [] { return std::make_unique<MamlRecipe>(); }});
    list.push_back({"spdl", "a self-paced curriculum of tasks, for a PPO, DDPG or TD3 student", spdl_recipe});
    return list;
  }();
  return all;
}

}  // namespace pullback
