#pragma once

#include <functional>

#include <pullback/algos/options.h>

// An option's value from TOML.
namespace pullback {

/// What it accepts, in words.
std::string allowed_text(const Option& option);

/// Gives an option a value as it is typed on a command line, or throws `InputError` and changes nothing.
void set_option(const Option& option, std::string_view value);

/// One "key = value" of a config file.
struct TomlEntry {
  std::string key;
  int64_t line;
  std::string value;                ///< As TOML on one line, or empty for a table
  std::optional<std::string> word;  ///< The value, if it is a string
  std::function<void(const Option&)> give_to;
};

/// Throws `InputError`, with `source` and the line, unless this is TOML.
std::vector<TomlEntry> parse_entries(std::string_view toml, const std::string& source);

}  // namespace pullback
