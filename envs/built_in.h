#pragma once

#include <pullback/envs/envs.h>

namespace pullback {

/// What begins the name of an environment that comes from Python.
inline constexpr std::string_view kFromPython = "python.";

/// One that a program has by name, as `pullback list` shows it.
struct BuiltInEnvironment : EnvironmentType {
  std::string name, summary;
};

/// The kind that calling `make` returns, under a name of letters, digits and . _ + -
template <class Make>
BuiltInEnvironment named_environment(std::string name, std::string summary, Make make) {
  return {environment(std::move(make)), std::move(name), std::move(summary)};
}

/// Adds one to this program's, before any threads start. Throws `InputError` if its name is unfit or taken.
void register_environment(BuiltInEnvironment environment);

/// All of them. The walkers are among them after `offer_walker`.
const std::vector<BuiltInEnvironment>& built_in_environments();
/// Takes any letter case. Throws `InputError` with the nearest name.
const BuiltInEnvironment& built_in_environment(std::string_view name);

}  // namespace pullback
