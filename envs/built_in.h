#pragma once

#include <pullback/envs/envs.h>

namespace pullback {

/// One that comes with the library, as `pullback list` shows it.
struct BuiltInEnvironment : EnvironmentType {
  std::string name, summary;
};

/// All of them, by name. The walkers can be made only after `offer_walker`.
const std::vector<BuiltInEnvironment>& built_in_environments();

/// Takes any letter case. Throws `InputError` with the nearest name.
const BuiltInEnvironment& built_in_environment(std::string_view name);

}  // namespace pullback
