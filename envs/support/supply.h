#pragma once

#include <pullback/envs/envs.h>

namespace pullback {

/// For an optional library, whose environment is always listed but cannot be made until it is supplied.
void supply_built_in_environment(std::string_view name, EnvironmentType type);

}  // namespace pullback
