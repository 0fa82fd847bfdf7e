#pragma once

#include <filesystem>

#include <pullback/algos/options.h>
#include <pullback/algos/practice.h>
#include <pullback/runs/evaluate.h>

namespace pullback {

/// What a run gives its algorithm.
struct Setting {
  EnvironmentType environment;
  uint64_t seed = 0;
  Device device{};
  ThreadPool* threads = nullptr;
  int64_t concurrent_runs = 1;  ///< How many like it share the memory
  Ranks ranks{};
};

/// One algorithm's options, and the ways to train and to score with them.
class Recipe {
 public:
  virtual ~Recipe() = default;
  virtual std::vector<Option> declare() = 0;
  /// The result owns its learner and its environments.
  virtual std::unique_ptr<Practice> build(const Setting& setting) const = 0;
  /// Scores the run in `folder`. Unless an algorithm knows better, that is by its deterministic policy.
  virtual Evaluation evaluate(const std::filesystem::path& folder, const Setting& setting,
                              int64_t episodes) const;
};

/// The recipe of an agent that plays in one batch of environments.
class AgentRecipe : public Recipe {
 public:
  std::vector<Option> declare() override;
  std::unique_ptr<Practice> build(const Setting& setting) const override;

  Envs make_envs(const Setting& setting) const;
  virtual std::unique_ptr<Agent> make_agent(const BatchSpec& spec, const Setting& setting) const = 0;

 private:
  virtual std::vector<Option> declare_agent() = 0;

  int64_t envs_ = 8;
};

struct Algorithm {
  std::string name, summary;
  std::unique_ptr<Recipe> (*defaults)();
};

const std::vector<Algorithm>& algorithms();

}  // namespace pullback
