#pragma once

#include <limits>
#include <variant>

#include <pullback/algos/options.h>

namespace pullback {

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

  std::uint8_t* index;
  std::vector<std::string> names;
};

/// The one declaration of a setting. It points into a struct of options, whose initialiser gives the default;
/// config files, `--set` and `--help` all work from it.
struct detail::Option {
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

using detail::Option;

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

}  // namespace pullback
