#pragma once

#include <pullback/runs/recipes/recipe.h>

namespace pullback {

/// The recipe of an agent that plays in one batch of environments.
class AgentRecipe : public Recipe {
 public:
  std::vector<Option> declare() override;
  std::unique_ptr<Practice> build(const RunContext& context) const override;
  Evaluation evaluate(const std::filesystem::path& folder, const RunContext& context,
                      int64_t episodes) const override;

  /// How to play so many episodes for a score.
  EvaluateOptions exam(const RunContext& context, int64_t episodes) const;
  Envs make_envs(const RunContext& context) const;
  virtual std::unique_ptr<Agent> make_agent(const BatchSpec& spec, const RunContext& context) const = 0;

 private:
  virtual std::vector<Option> declare_agent() = 0;

  int64_t envs_ = 8;
};

struct AgentAlgorithm {
  std::string name, summary;
  std::unique_ptr<AgentRecipe> (*defaults)();
};

/// Those that take a step at a time, and so can play in a host's loop or be a teacher's student.
const std::vector<AgentAlgorithm>& agent_algorithms();

}  // namespace pullback
