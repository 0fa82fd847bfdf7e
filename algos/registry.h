#pragma once

#include <pullback/algos/algorithm.h>
#include <pullback/algos/evaluate.h>

// The algorithms that a program has by name, for its command line and for C and Python. The built-in ones
// register as a user's do.
namespace pullback {

/// Makes an agent that is written in Python, from its options as a config file has them.
using AgentFactory =
    std::function<std::unique_ptr<Agent>(const BatchSpec&, uint64_t seed, const Settings& options)>;

/// What a run gives its algorithm.
struct RunContext {
  EnvironmentType environment{};
  uint64_t seed = 0;
  Device device{};
  ThreadPool* threads = nullptr;
  Ranks ranks{};
  NetworkFactory network{};  ///< In the place of the options' own
  AgentFactory agent{};
  Settings agent_options{};
};

/// An algorithm's options, with what a run decides for them.
template <class Options>
Options in_context(Options options, const RunContext& context) {
  options.seed = context.seed;
  options.device = context.device;
  if constexpr (requires { options.ranks; }) options.ranks = context.ranks;
  if constexpr (requires { options.network; })
    options.network = context.network ? context.network : options.network;
  return options;
}

/// A run that is to be scored.
struct TrainedRun {
  Policy policy;
  std::function<void(Learner&)> load_into;  ///< Gives a new learner what it has learned
};

/// One algorithm's options, and the ways to train and to score with them.
class AlgorithmConfig {
 public:
  virtual ~AlgorithmConfig() = default;

  virtual std::vector<Option> declare() = 0;
  /// The result owns its learner and its environments.
  virtual std::shared_ptr<Algorithm> build(const RunContext& context) const = 0;
  virtual Evaluation evaluate(const RunContext& context, const TrainedRun& run,
                              EvaluateOptions options) const = 0;
  /// The agent that it trains, with no environment. An algorithm that has none throws `InputError`.
  virtual std::unique_ptr<Agent> make_agent(const BatchSpec& spec, const RunContext& context) const = 0;
};

/// That of an agent, which plays in one batch of environments.
class AgentConfig : public AlgorithmConfig {
 public:
  std::vector<Option> declare() override;
  std::shared_ptr<Algorithm> build(const RunContext& context) const override;
  Evaluation evaluate(const RunContext& context, const TrainedRun& run,
                      EvaluateOptions options) const override;

  Envs make_envs(const RunContext& context) const;
  virtual Settings settings(const RunContext& context) const = 0;
  /// Opens no more scarce environments than training does.
  EvaluateOptions with_env_limit(const RunContext& context, EvaluateOptions options) const;

 private:
  virtual std::vector<Option> declare_agent() = 0;

  int64_t envs_ = 8;
};

/// An entry of the registry.
struct NamedAlgorithm {
  std::string name, summary;
  std::function<std::unique_ptr<AlgorithmConfig>()> defaults;
  bool needs_tasks = false;  ///< Whether its environment must have a task space

  /// Null unless it is an agent, which can also play in a host's loop or be a teacher's student.
  std::unique_ptr<AgentConfig> agent_defaults() const;
};

/// The entry for an agent that is constructed from a `BatchSpec` and its options. Those have the members
/// `seed` and `device`, and list the rest in `std::vector<Option> declare()`.
template <class AgentType, class Options>
NamedAlgorithm named_agent(std::string name, std::string summary, const Options& defaults = {}) {
  class Config final : public AgentConfig {
   public:
    explicit Config(Options options) : options_(std::move(options)) {}
    std::unique_ptr<Agent> make_agent(const BatchSpec& spec, const RunContext& context) const override {
      auto agent = std::make_unique<AgentType>(spec, in_context(options_, context));
      agent->use_threads(context.threads);
      return agent;
    }
    Settings settings(const RunContext& context) const override {
      return settings_of(in_context(options_, context));
    }

   private:
    std::vector<Option> declare_agent() override { return options_.declare(); }

    Options options_;
  };
  return {std::move(name), std::move(summary), [defaults] { return std::make_unique<Config>(defaults); }};
}

/// Adds one to this program's, before any threads start. Throws `InputError` if its name is unfit or taken.
void register_algorithm(NamedAlgorithm algorithm);
/// All of them, and only the agents. A program that asks only for those links no others.
std::vector<NamedAlgorithm> algorithms();
std::vector<NamedAlgorithm>& agents();
/// Takes any letter case. Throws `InputError` with the nearest name.
NamedAlgorithm find_algorithm(std::string_view name);

}  // namespace pullback
