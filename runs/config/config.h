#pragma once

#include <filesystem>

#include <pullback/algos/registry.h>
#include <pullback/runs/config/option_text.h>
#include <pullback/runs/folder.h>

namespace pullback {

/// An option in words, with its value as a config file has it.
struct OptionText {
  std::string name, value, help, allowed;

  bool operator==(const OptionText&) const = default;
};

/// Every setting of a run. Each method throws `InputError` for a wrong name or value, with where it stands,
/// the valid range and the nearest valid name.
class Config {
 public:
  /// The defaults, and over them the preset for this pair, or else the general one. Names may be in any
  /// letter case. The environment is a registered one, or is named as in "python.Hopper-v5", has this `spec`,
  /// and comes from `supply`.
  Config(std::string_view algorithm, std::string_view environment, const Spec& spec = {});
  /// From a file that names its own algorithm and environment, as a run's config.toml does. No preset
  /// applies, and an option that is newer than the file gets the value that changes nothing.
  static Config load(const std::filesystem::path& file);

  /// Takes over the settings in a TOML file. The environment that the file names, if any, is not among them.
  void merge(const std::filesystem::path& file);
  /// Takes "key=value". The value is TOML, except that a choice needs no quotes and a list no brackets.
  void set(std::string_view assignment);
  /// The same in turn, except that a choice on which other options depend, such as a student, goes first.
  void set_all(std::vector<std::string> assignments);

  /// Every setting, as a file that `load` and `merge` read back exactly.
  std::string to_toml() const;
  /// An algorithm's options, with their defaults before any preset.
  static std::vector<OptionText> describe_options(const NamedAlgorithm& algorithm);

  const std::string& algorithm() const { return algorithm_; }
  const std::string& environment() const { return environment_name_; }
  const EnvironmentType& environment_type() const { return environment_; }
  bool is_built_in() const;
  bool is_evaluated() const { return is_evaluated_; }
  /// Says how to make the environment. Until then, making one that is not built in throws `InputError`.
  /// A vector environment has a `fixed_count`.
  void supply(EnvironmentType environment) { environment_ = std::move(environment); }
  /// An agent from Python is named as in "python.Sac", and takes any options beside the run's own.
  bool has_own_agent() const;
  const Settings& agent_options() const { return agent_options_; }
  const AlgorithmConfig& algorithm_config() const { return *options_; }

  int64_t seed = 0, steps = 100'000, log_every = 2000;
  double checkpoint_seconds = 30;
  bool guards = true;
  int64_t eval_episodes = 10, eval_every = 0;
  std::optional<double> stop_return{};
  /// Like an environment from Python, these are in no file.
  NetworkFactory network{};
  AgentFactory agent{};

 private:
  explicit Config(const NamedAlgorithm& algorithm);
  void choose_environment(std::string_view name);
  /// An environment from Python shares that of its built-in namesake.
  std::string_view preset_for(std::string_view algorithm) const;
  std::vector<Option> declare();
  void merge(std::string_view toml, const std::string& source);
  /// Returns false if the key is one of the declared options, or the agent is not from Python.
  bool take_for_agent(const TomlEntry& entry);
  /// Has `write` give the option a value.
  void change(const Option& option, const std::function<void()>& write);
  /// Takes the preset of what was chosen, and over it everything that was given before.
  void follow(const Option& selector);

  std::string algorithm_, environment_name_;
  EnvironmentType environment_;
  std::unique_ptr<AlgorithmConfig> options_;
  Settings agent_options_;
  bool is_evaluated_, takes_presets_ = false;
  std::map<std::string, std::string> given_;          ///< The values that are neither defaults nor presets
  std::map<std::string, std::string> before_preset_;  ///< What another choice must go back to
};

}  // namespace pullback
