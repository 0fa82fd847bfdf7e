#pragma once

#include <map>
#include <optional>
#include <span>
#include <variant>

#include <pullback/nn/network.h>
#include <pullback/nn/schedule.h>

namespace pullback {

/// Values by name, as a config file has them.
using Settings = std::map<std::string, std::string>;

/// The numbers that an option accepts.
struct Range {
  double low = 0, high = std::numeric_limits<double>::infinity();
  bool excludes_low = false, excludes_high = false;

  bool contains(double value) const;
  /// "from 0 to 1"
  std::string description() const;
};

inline constexpr Range kPositive{.excludes_low = true}, kFraction{0, 1};
inline constexpr Range kAnyNumber{-std::numeric_limits<double>::infinity()};

/// An enum's value, and the names of its values.
struct Choice {
  template <class Enum>
  requires std::is_same_v<std::underlying_type_t<Enum>, std::uint8_t> Choice(Enum* target,
                                                                             std::span<const char* const> all)
      : index(reinterpret_cast<std::uint8_t*>(target)), names(all.begin(), all.end()) {}

  Choice(std::uint8_t* position, std::vector<std::string> all) : index(position), names(std::move(all)) {}

  std::uint8_t* index;
  std::vector<std::string> names;
};

/// The one declaration of a setting. It points into a struct of options, whose initialiser gives the default;
/// config files, `--set` and `--help` all work from it. Such a struct lists them in its member `declare`.
struct Option {
  std::string name;
  std::variant<bool*, int64_t*, double*, std::optional<double>*, Schedule*, std::vector<int64_t>*,
               std::vector<double>*, Choice>
      target;
  std::string help;
  Range range{};
  bool selects = false;  ///< Whether this choice decides which other options there are

  /// Throws `InputError`, with the range, unless the present value is allowed.
  void validate() const;
};

/// Its value, as a config file has it.
std::string value_text(const Option& option);

template <class Options>
Settings settings_of(Options options, const std::string& seed_name = "seed") {
  Settings settings{{seed_name, std::to_string(options.seed)}};
  for (const Option& option : options.declare()) settings[option.name] = value_text(option);
  return settings;
}

/// Returns the options, or throws for the first that is out of range.
template <class Options>
Options validated(Options options) {
  for (const Option& option : options.declare()) option.validate();
  return options;
}

/// These two serve any struct of options with the members `hidden`, `activation`, `layer_norm`, `precision`,
/// `network` and `device`. The first puts their declarations before its `others`, unless it has a network of
/// its own.
template <class Options>
std::vector<Option> with_network_options(Options& options, std::vector<Option> others) {
  constexpr Range kWidth{1, 16384};
  if constexpr (requires { options.convolve; })
    others.insert(others.begin(), {"convolve", &options.convolve,
                                   "put images through convolutions, and store them as bytes"});
  if constexpr (requires { options.memory; })
    others.insert(others.begin(), {"memory",
                                   &options.memory,
                                   "width of a recurrent state, which only ppo can train; 0 is none",
                                   {0, 16384}});
  if (options.network) return others;
  std::vector<Option> all{{"hidden", &options.hidden, "widths of the hidden layers", kWidth}};
  if constexpr (requires { options.critic_hidden; })
    all.push_back(
        {"critic_hidden", &options.critic_hidden, "the same for a critic; if empty, as hidden", kWidth});
  others.insert(
      others.begin(),
      {{"activation", Choice(&options.activation, kActivationNames), "activation of the hidden layers"},
       {"layer_norm", &options.layer_norm, "normalise each hidden layer before its activation"},
       {"precision", Choice(&options.precision, kPrecisionNames),
        "what layers of 64 by 64 or more round their operands to"}});
  others.insert(others.begin(), all.begin(), all.end());
  return others;
}

inline Option reward_clip_option(double& limit) {
  return {
      "reward_clip", &limit,
      "learn from rewards clipped to this size, so that a large penalty cannot deter every try; 0 is off"};
}

/// The spec as a learner with these options sees it.
template <class AnySpec, class Options>
AnySpec as_seen_with(const Options& options, AnySpec spec) {
  if (!options.convolve) spec.observation = spec.observation.flattened();
  return spec;
}

/// The options' own network, or else their MLP. One whose name begins with "critic" has `critic_hidden`.
template <class Options>
Network make_network(const Options& options, const std::string& name, int64_t inputs, int64_t outputs,
                     double output_scale = 1) {
  if (options.network) return with_separate_rows(options.network(name, inputs, outputs), options.device);
  const std::vector<int64_t>* hidden = &options.hidden;
  if constexpr (requires { options.critic_hidden; }) {
    if (name.starts_with("critic") && !options.critic_hidden.empty()) hidden = &options.critic_hidden;
  }
  return {Mlp(name, inputs, *hidden, outputs, options.activation, options.precision, options.layer_norm),
          output_scale};
}

}  // namespace pullback
